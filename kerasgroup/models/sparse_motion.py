"""An objective for recordings, whose factors change by small degrees and a few at a time."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from kerasgroup import networks, optimizers, replicas
from kerasgroup.backend import Encoded, Losses, Tensor, TensorBatch
from kerasgroup.datasets.pairing import pace
from kerasgroup.datasets.pairing.streams import Batch
from kerasgroup.errors import check_choice, check_number, check_settings
from kerasgroup.layers import foreground, scene_codes
from kerasgroup.layers.backdrop import Backdrop
from kerasgroup.layers.perceptron import Perceptron, dense
from kerasgroup.layers.scene_codes import Candidates, SceneCodes
from kerasgroup.losses import contrastive, likelihoods, penalties
from kerasgroup.models import changes, frame_noise, inference, unmixing
from kerasgroup.models.base import PairModel

DEFAULT_STEPS = 800
_CONTRAST_WEIGHT = 0.5
_THUMBNAIL_WEIGHT = 5.0
_LOOK_WEIGHT = 1.25
_WARMUP_SHARE = 0.3
_WEIGHT_DECAY = 0.5
# Frames this close, as a share of the mean distance in their batch, look alike.
_ALIKE = 0.15
# Standard deviations. The first makes codes spread wide; the others hide small details.
_CODE_NOISE = 0.3
_FEATURE_NOISE = {"look": 0.08, "light": 0.03, "thumbnail": 0.3}
_SCENE_PAIRS = 400
# The decoder is there for pictures, and learns enough from a few frames a step.
_DRAWN = 16


def _fixed_map(units: int, name: str) -> keras.layers.Dense:
    """An identity until `finish` assigns it."""
    return keras.layers.Dense(
        units, kernel_initializer="identity", trainable=False, dtype="float32", name=name
    )


def _has_layer(network: keras.Layer, name: str) -> bool:
    return any(layer.name == name for layer in getattr(network, "layers", ()))


@keras.saving.register_keras_serializable("kerasgroup")
class SparseMotion(PairModel):
    """Learns codes of a recording that move smoothly, and one at a time.

    A window holds three frames: `second` is one gap after `first`, and `third` four. With z the
    encoder's candidate codes and Δ = z(second) - z(first),

        loss = InfoNCE(z(first), z(third)) / 2 + sparsity · mean(‖Δ‖₁ - ‖Δ‖₂) + 5 · unexplained

    where the last term is the share of a thumbnail's variance that noisy codes leave. After
    the last update, `finish` maps the candidates to latents, the most important first.

    Args:
        sparsity: the weight of the second term, reached after 30% of the steps.
        moments: whether images are encoded through the moments of their foreground. Without,
            or with another `architecture` than "compact", plain convolutions encode them.
        steps: the length of training that the schedules are laid out for.

    See `PairModel` for the other arguments.

    >>> model = SparseMotion(seed=0)
    >>> model.fit(frames)  # Of shape (n, height, width, channels), in order.
    >>> codes = model.encode(frames)
    """

    logged = ("code_loss", "contrastive_loss", "sparsity_loss", "thumbnail_loss")
    selected_by = "code_loss"
    window = (1, 4)
    for_sequences: ClassVar[dict[str, Any]] = {"gap": "auto"}
    presets: ClassVar[dict[str, dict[str, Any]]] = {"fast": {"steps": DEFAULT_STEPS}}

    def __init__(
        self,
        *,
        sparsity: float = 1.0,
        moments: bool = True,
        steps: int = DEFAULT_STEPS,
        learning_rate: float = 3e-3,
        update_rule: str = "muon",
        architecture: str = "compact",
        **kwargs: Any,
    ) -> None:
        check_number("sparsity", sparsity)
        check_choice("moments", moments, (True, False))
        check_settings(steps=steps)
        super().__init__(
            steps=steps,
            learning_rate=learning_rate,
            update_rule=update_rule,
            architecture=architecture,
            **kwargs,
        )
        self.sparsity = sparsity
        self.moments = moments
        self._has_own_decoder = self.decoder is not None
        self.noise = keras.random.SeedGenerator(self.seed)
        self.least_change = self.add_weight(
            (self.latent_dim,), "zeros", trainable=False, autocast=False, name="least_change"
        )

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        if self.update_rule != "muon":
            return super().default_optimizer()
        return optimizers.muon(self.learning_rate, self.steps, _WEIGHT_DECAY)

    def build_encoder(self, shape: tuple[int, ...]) -> keras.Layer:
        if self.architecture == "compact" and len(shape) == 1:
            return Perceptron(self.latent_dim, depth=3, seed=self.seed, scale=0.1)
        if self.architecture == "compact" and self.moments:
            return SceneCodes(self.seed)
        return networks.encoder(shape, self.latent_dim, self.architecture, self.seed, ("mean",))

    def finish_encoder(self, encoder: keras.Layer, shape: tuple[int, ...]) -> keras.Model:
        # The last step is part of the encoder, so that an export has it without this class.
        if _has_layer(encoder, "unmixing"):
            return encoder
        observations = keras.Input(shape)
        candidates = networks.run_encoder(encoder, observations, training=None)["mean"]
        latents = _fixed_map(self.latent_dim, "unmixing")(candidates)
        return keras.Model(observations, {"mean": latents}, name="unmixed_encoder")

    @property
    def _candidate_count(self) -> int:
        return self.encoder.get_layer("unmixing").kernel.shape[0]

    def build_decoder(self, shape: tuple[int, ...]) -> keras.Model:
        return networks.decoder(shape, self._candidate_count, self.architecture, self.seed)

    def finish_decoder(self, decoder: keras.Model, shape: tuple[int, ...]) -> keras.Model:
        # It learns to draw from candidates, since the latents exist only at the end.
        if _has_layer(decoder, "mixing"):
            return decoder
        if self._has_own_decoder and self._candidate_count != self.latent_dim:
            narrowing = dense(self.latent_dim, np.random.default_rng(self.seed))
            decoder = keras.Sequential([narrowing, decoder])
        latents = keras.Input((self.latent_dim,))
        candidates = _fixed_map(self._candidate_count, "mixing")(latents)
        drawn = Backdrop(name="backdrop")(decoder(candidates))
        return keras.Model(latents, drawn, name="mixed_decoder")

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        shape = self.encoder.input_shape[1:]
        values = shape[0] if len(shape) == 1 else frame_noise.THUMBNAIL_SIDE**2 * shape[-1]
        self.thumbnail_decoder = Perceptron(values, scale=0.1, seed=self.seed // 2 + 1)
        self.thumbnail_decoder.build((None, self._candidate_count))
        if self._scene is not None:
            self.look_decoder = Perceptron(2 + shape[-1], scale=0.1, seed=self.seed // 2 + 2)
            self.look_decoder.build((None, scene_codes.FREE))

    @property
    def _scene(self) -> SceneCodes | None:
        network = self.encoder.layers[1]
        return network if isinstance(network, SceneCodes) else None

    def _candidates(self, views: list[Tensor], training: bool) -> Candidates:
        """Of all rows of a window's scaled views."""
        observations = ops.concatenate(views)
        if self._scene is None:
            encoded = networks.run_encoder(self.encoder.layers[1], observations, training)
            return Candidates(encoded["mean"])
        if not training:
            return self._scene.candidates(observations)

        def noisy(name: str, features: Tensor) -> Tensor:
            of_view = ops.split(features, len(views))[0]
            near, far = (replicas.normal_like(of_view, self.noise) for _ in range(2))
            # Noise of their own would drown the small change between the first two.
            return features + _FEATURE_NOISE[name] * ops.concatenate([near, near, far])

        return self._scene.candidates(observations, noisy)

    def compute_losses(self, batch: TensorBatch, training: bool) -> Losses:
        candidates = self._candidates([batch[view] for view in self.views], training)
        own = ops.split(candidates.codes, len(self.views))
        first, second, third = map(replicas.gather_batch, own)
        contrastive.check_size(first)
        seen, seen_later = (
            replicas.gather_batch(frame_noise.thumbnails(batch[view]))
            for view in ("first", "third")
        )
        alike = frame_noise.look_alikes(seen, seen_later, _ALIKE)
        info_nce = contrastive.l1_info_nce(first, third, alike)
        density = self._density(first, second, third)
        jitter = _CODE_NOISE * replicas.gather_batch(replicas.normal_like(own[0], self.noise))
        unexplained = likelihoods.unexplained_share(seen, self.thumbnail_decoder(first + jitter))

        progress = self.progress(self.steps, training)
        code_loss = _CONTRAST_WEIGHT * info_nce + _THUMBNAIL_WEIGHT * unexplained
        code_loss += self.sparsity * ops.minimum(progress / _WARMUP_SHARE, 1.0) * density
        if self._scene is not None:
            code_loss += candidates.cost
            code_loss += _LOOK_WEIGHT * self._look_loss(candidates, first + jitter)
        return {
            "loss": code_loss + self._drawing_loss(first + jitter / 3, batch["first"], training),
            "code_loss": code_loss,
            "contrastive_loss": info_nce,
            "sparsity_loss": density,
            "thumbnail_loss": unexplained,
        }

    def _density(self, first: Tensor, second: Tensor, third: Tensor) -> Tensor:
        if self._scene is not None:
            # The whole foreground's centre and area are what they are, whether sparse or not.
            return penalties.density((second - first)[:, scene_codes.WHOLE :])
        density = penalties.density(second - first)
        if self.ready().kind != "vector":
            return density
        # A few channels can't average out their noise, which hides much of one gap's change.
        return density + penalties.density(third - first)

    def _look_loss(self, candidates: Candidates, noisy_first: Tensor) -> Tensor:
        """Keeps a turn or a change of shape, which a thumbnail hardly shows."""
        look = replicas.gather_batch(ops.split(candidates.look, len(self.views))[0])
        # Given positions too, the decoder would learn a short recording's looks by heart.
        predicted = self.look_decoder(noisy_first[:, -scene_codes.FREE :])
        return ops.mean(ops.sum(ops.square(predicted - look), axis=1))

    def _drawing_loss(self, candidates: Tensor, observations: Tensor, training: bool) -> Tensor:
        """The decoder's loss a value, which never moves the encoder."""
        drawn = ops.stop_gradient(candidates[:_DRAWN])
        drawing, backdrop = self.decoder.layers[2:]
        drawn = backdrop(drawing(drawn, training=training))
        targets = replicas.gather_batch(observations)[:_DRAWN]
        return ops.mean(self.reconstruction_losses(targets, drawn)) / self.ready().size

    def begin(self, sample: Batch) -> None:
        scaling = self.ready()
        if scaling.kind == "vector":
            return
        self.decoder.get_layer("backdrop").adapt(scaling, sample["first"])
        if self._scene is None:
            return

        def small(observations: Tensor) -> Tensor:
            return foreground.shrunk(networks.scale_inputs(scaling, observations), foreground.SIDE)

        first, second = (self._in_parts(small, sample[view]) for view in ("first", "second"))
        # Where an object rests for long, frames without motion would make it the background.
        motion = np.sqrt(np.mean((first - second) ** 2, axis=(1, 2, 3), dtype=float)) + 1e-9
        rng = np.random.default_rng(0)
        rows = rng.choice(len(first), _SCENE_PAIRS, p=motion / motion.sum())
        self._scene.adapt(first[rows], second[rows])

    def finish(self, sample: Batch) -> None:
        scaling = self.ready()

        def candidates(observations: Tensor) -> Tensor:
            return self._candidates([networks.scale_inputs(scaling, observations)], False).codes

        first, second = (self._in_parts(candidates, sample[view]) for view in ("first", "second"))
        typical = sample["first"][: math.ceil(len(first) / 2)]
        seen = pace.thumbnails(scaling, typical, frame_noise.THUMBNAIL_SIDE)
        kinds = ["free"] * self._candidate_count if self._scene is None else scene_codes.KINDS
        measured = 0 if self._scene is None else scene_codes.WHOLE
        forward, back = unmixing.unmix(first, second, seen, self.latent_dim, kinds, measured)
        if (earlier := self.lineage.earlier) is not None:
            forward, back = unmixing.in_places_of(earlier.encode(sample["first"]), first, forward)
        self.encoder.get_layer("unmixing").set_weights(forward)
        self.decoder.get_layer("mixing").set_weights(back)
        moves = forward(second) - forward(first)
        self.least_change.assign(changes.noise_floor(scaling, sample, moves))

    def _in_parts(
        self, function: Callable[[Tensor], Tensor], observations: np.ndarray
    ) -> np.ndarray:
        return inference.eagerly(function, self.ready().for_device(observations), self.ready().size)

    def changed_mask(self, first: Encoded, second: Encoded) -> Tensor:
        return changes.by_distance(first, second, self.least_change)
