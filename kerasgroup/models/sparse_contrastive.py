"""A contrastive objective for pairs that differ in a few factors."""

import math
from typing import Any, ClassVar

import keras
from keras import ops

from kerasgroup import networks, replicas
from kerasgroup.backend import Encoded, Losses, Tensor, TensorBatch
from kerasgroup.datasets.pairing.streams import Batch
from kerasgroup.errors import check_choice, check_number, check_settings
from kerasgroup.layers import CodeGate
from kerasgroup.losses import contrastive
from kerasgroup.models import changes, frame_noise
from kerasgroup.models.base import PairModel

DEFAULT_STEPS = 2000
_PRUNING_START = 0.5
_WEIGHT_COST = 0.01
_DRIFT_COST = 0.75
# Frames this close, as a share of the mean distance in their batch, look alike; or are copies.
_ALIKE = 0.3
_COPY = 0.01
# The decoder is there for pictures, and learns enough from one image in sixteen.
_DECODED_EVERY = 8
_DECODER_PERIODS = (4, 8, 16, 32, 64, 128)


@keras.saving.register_keras_serializable("kerasgroup")
class SparseContrastive(PairModel):
    """Learns codes by which each observation can pick its partner out of the batch.

    Two observations score Σ_i w_i · softplus(tolerance - |a_i - b_i|). A code that disagrees
    adds nothing, however far apart its values are, so the best codes each follow one factor.

    Args:
        independence: in the first half of training, the weight of a penalty on codes that
            agree together among unrelated observations.
        pruning: in the second half, the weight of a penalty on w_i · w_j for codes that change
            together within pairs. It moves their weight to one, and switches the others off.
        ignore_noise: for frames of a recording. Look-alikes are no wrong answers, each frame
            gets noise that drowns its own, codes pay for moving in still pairs, and `changed`
            is judged against what noise does to each code. By default it is on for a sequence.
        relative_changes: makes `changed` judge each code by its usual change in training.
        steps: the length of training that the schedules are laid out for.

    See `PairModel` for the other arguments.
    """

    logged = ("contrastive_loss", "reconstruction_loss", "shared_latents")
    default_batch_size = 128
    for_sequences: ClassVar[dict[str, Any]] = {"ignore_noise": True}
    selected_by = "contrastive_loss"
    presets: ClassVar[dict[str, dict[str, Any]]] = {"fast": {"steps": DEFAULT_STEPS}}

    def __init__(
        self,
        *,
        independence: float = contrastive.INDEPENDENCE,
        pruning: float = 0.5,
        ignore_noise: bool | None = None,
        relative_changes: bool = False,
        steps: int = DEFAULT_STEPS,
        learning_rate: float = 3e-3,
        update_rule: str = "muon",
        architecture: str = "compact",
        **kwargs: Any,
    ) -> None:
        check_number("independence", independence)
        check_number("pruning", pruning)
        check_choice("ignore_noise", ignore_noise, (None, True, False))
        check_choice("relative_changes", relative_changes, (True, False))
        check_settings(steps=steps)
        super().__init__(
            steps=steps,
            learning_rate=learning_rate,
            update_rule=update_rule,
            architecture=architecture,
            **kwargs,
        )
        self.independence = independence
        self.pruning = pruning
        self.ignore_noise = ignore_noise
        self.relative_changes = relative_changes
        if relative_changes:
            self.mean_square_change = self.add_weight(
                (self.latent_dim,), "ones", trainable=False, autocast=False, aggregation="mean"
            )

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        if self.ignore_noise:
            self.frame_noise = frame_noise.FrameNoise(self.encoder.input_shape[1:], self.seed)
            self.least_change = self.add_weight(
                (self.latent_dim,), "zeros", trainable=False, autocast=False, name="least_change"
            )

    @property
    def needs_sample(self) -> bool:
        own = type(self)
        is_extended = (own.begin, own.finish) != (SparseContrastive.begin, SparseContrastive.finish)
        return bool(self.ignore_noise) or is_extended

    def begin(self, sample: Batch) -> None:
        if self.ignore_noise:
            self.frame_noise.adapt(self.ready(), sample)

    def finish(self, sample: Batch) -> None:
        if self.ignore_noise:
            moves = self.encode(sample["second"]) - self.encode(sample["first"])
            self.least_change.assign(changes.noise_floor(self.ready(), sample, moves))

    def build_encoder(self, shape: tuple[int, ...]) -> keras.Model:
        return networks.encoder(shape, self.latent_dim, self.architecture, self.seed, ("mean",))

    def build_decoder(self, shape: tuple[int, ...]) -> keras.Model:
        # A factor's values lie along its code in any order, which an MLP unscrambles far
        # sooner from waves of the code than from the code itself.
        codes = keras.Input((self.latent_dim,))
        angles = [codes * (2 * math.pi / period) for period in _DECODER_PERIODS]
        waves = ops.concatenate([*map(ops.sin, angles), *map(ops.cos, angles)], axis=1)
        drawing = networks.decoder(shape, waves.shape[1], self.architecture, self.seed)
        return keras.Model(codes, drawing(waves), name="wave_decoder")

    def finish_encoder(self, encoder: keras.Model, shape: tuple[int, ...]) -> keras.Model:
        # The gate is part of the encoder, so that an export has it without this class.
        if any(isinstance(layer, CodeGate) for layer in getattr(encoder, "layers", ())):
            return encoder
        inputs = keras.Input(shape)
        codes = networks.run_encoder(encoder, inputs, training=None)["mean"]
        return keras.Model(inputs, {"mean": CodeGate()(codes)}, name="gated_encoder")

    def compute_losses(self, batch: TensorBatch, training: bool) -> Losses:
        (gate,) = (layer for layer in self.encoder.layers if isinstance(layer, CodeGate))
        halves = [batch["first"], batch["second"]]
        alike = 0.0
        if self.ignore_noise:
            small = (replicas.gather_batch(frame_noise.thumbnails(half)) for half in halves)
            seen = ops.concatenate(list(small))
            share = ops.maximum(_ALIKE * self.frame_noise.strength, _COPY)
            alike = frame_noise.look_alikes(seen, seen, share)
            halves = [self.frame_noise(half, training=training) for half in halves]
        own = ops.split(self.encode_parts(halves, training)["mean"], 2)
        first, second = (replicas.gather_batch(half) for half in own)
        progress = self.progress(self.steps, training)
        # Further pruning would take latents from those who use the earlier model's.
        weights = (
            ops.stop_gradient(gate.code_weights()) if self.is_continued else gate.code_weights()
        )
        info_nce, penalty = self._pair_terms(first, second, weights, progress, alike)

        if self.ignore_noise and self.ready().kind != "vector":
            drift = frame_noise.drift([batch["first"], batch["second"]], first, second)
            penalty += _DRIFT_COST * self.frame_noise.strength * drift

        if self.relative_changes and training:
            latest = ops.stop_gradient(ops.mean(ops.square(first - second), axis=0))
            self.mean_square_change.assign(0.98 * self.mean_square_change + 0.02 * latest)

        shown = ops.stop_gradient(gate.switch_off(first[::_DECODED_EVERY]))
        targets = replicas.gather_batch(batch["first"])[::_DECODED_EVERY]
        decoded = self.decoder(shown, training=training)
        reconstruction = ops.mean(self.reconstruction_losses(targets, decoded))
        changed = self._beyond_tolerance(*({"mean": gate.switch_off(half)} for half in own))
        return {
            "loss": info_nce + penalty + reconstruction / self.ready().size,
            "contrastive_loss": info_nce,
            "reconstruction_loss": reconstruction,
            "shared_latents": self.latent_dim * (1 - ops.mean(ops.cast(changed, "float32"))),
        }

    def _pair_terms(
        self, first: Tensor, second: Tensor, weights: Tensor, progress: Tensor, alike: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The cross-entropy of picking partners, and the sum of the penalties."""
        tolerance = contrastive.tolerance_at(progress)
        is_pruning = ops.greater_equal(progress, _PRUNING_START)
        # Until pruning starts the weights stay at 1, so every code gets a fair start.
        weights = ops.where(is_pruning, weights, 1.0)
        info_nce, dependence = contrastive.info_nce_and_dependence(
            first, second, weights, tolerance, alike
        )
        redundancy = contrastive.redundancy(first, second, weights, tolerance)
        cost = redundancy + _WEIGHT_COST * ops.sum(weights)
        # Kept on, the first penalty would teach copies of a factor to hide from the second.
        return info_nce, ops.where(is_pruning, self.pruning * cost, self.independence * dependence)

    def changed_mask(self, first: Encoded, second: Encoded) -> Tensor:
        if self.ignore_noise and not self.relative_changes:
            return changes.by_distance(first, second, self.least_change)
        return self._beyond_tolerance(first, second)

    def _beyond_tolerance(self, first: Encoded, second: Encoded) -> Tensor:
        if not self.relative_changes:
            return changes.by_distance(first, second)
        usual = ops.sqrt(self.mean_square_change)
        return changes.by_distance(first, second, ops.minimum(usual / 2, contrastive.TOLERANCE))
