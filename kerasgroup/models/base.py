"""The model that every method extends."""

import contextlib
import functools
import inspect
import math
import random
import types
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from kerasgroup import backend, networks, optimizers
from kerasgroup.backend import Encoded, Losses, Tensor, TensorBatch, UpdateGroup, keras_internals
from kerasgroup.backend.cpu import micro_batches
from kerasgroup.datasets.pairing.samplers import VIEWS
from kerasgroup.datasets.pairing.streams import Batch, own_stream
from kerasgroup.errors import MAX_SEED, UsageError, check_choice, check_settings, introduced
from kerasgroup.losses import likelihoods
from kerasgroup.metrics.validation import ACTIVE_VARIANCE
from kerasgroup.models import changes, fitting, inference, inputs, saving
from kerasgroup.models.inputs import Pairs
from kerasgroup.models.resident import ResidentData
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.preprocessing.scaling import observation_shape
from kerasgroup.utils.files import PathLike


class Changes(NamedTuple):
    """Which latents differ within each pair, (pairs, latents), and how many, (pairs,)."""

    mask: np.ndarray
    counts: np.ndarray


class PairModel(keras.Model):
    """An encoder and a decoder that learn from pairs. A method supplies `compute_losses`.

    A subclass keeps each keyword argument of its constructor in an attribute of that name.

    Args:
        latent_dim: the number of latents.
        architecture: the built-in networks to use: "paper", "reference" or "compact".
        seed: decides the initial weights and any sampling noise.
        learning_rate: of the optimiser that `compile()` makes when it is given none.
        update_rule: that optimiser: "adam" at a constant rate, or "muon" on a schedule.
        steps: the length of training that schedules are laid out for, if it is known.
        encoder, decoder: your own networks; see `kerasgroup.networks` for what they return.
        preprocessing: how inputs are scaled. By default the first `fit` decides from its data.
    """

    # The keys of `compute_losses`, besides "loss", that logs and the history show.
    logged: ClassVar[tuple[str, ...]] = ()
    # The key that ranks trained models without labels.
    selected_by: ClassVar[str] = "loss"
    # The setting that a sweep tunes, and the values that it tries.
    published_values: ClassVar[tuple[str | None, tuple[float, ...]]] = (None, ())
    # Settings of the model or of its training, by preset. The first is the default.
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {}}
    # Pairs a step, unless the caller says otherwise.
    default_batch_size: ClassVar[int] = 64
    is_paired: ClassVar[bool] = True
    needs_changed_index: ClassVar[bool] = False
    # In a sequence, the multiples of the gap at which `second`, `third` and so on follow `first`.
    window: ClassVar[tuple[int, ...]] = (1,)
    # Settings that a run on frames takes in place of the defaults.
    for_sequences: ClassVar[dict[str, Any]] = {}

    train_function: Any
    test_function: Any

    def __init__(
        self,
        *,
        latent_dim: int = 10,
        architecture: str = "paper",
        seed: int | None = None,
        learning_rate: float = 1e-4,
        update_rule: str = "adam",
        steps: int | None = None,
        encoder: keras.Model | None = None,
        decoder: keras.Model | None = None,
        preprocessing: Preprocessing | None = None,
        **kwargs: Any,
    ) -> None:
        # Under mixed precision, targets must not be rounded on their way in.
        super().__init__(autocast=False, **kwargs)
        seed = random.randrange(MAX_SEED) if seed is None else seed
        check_settings(latent_dim=latent_dim, seed=seed, learning_rate=learning_rate)
        if steps is not None:
            check_settings(steps=steps)
        check_choice("architecture", architecture, networks.ARCHITECTURES)
        check_choice("update_rule", update_rule, optimizers.UPDATE_RULES)
        self.latent_dim = int(latent_dim)
        self.architecture = architecture
        self.seed = int(seed)
        self.learning_rate = learning_rate
        self.update_rule = update_rule
        self.steps = steps
        self.encoder: keras.Model = encoder
        self.decoder: keras.Model = decoder
        self.preprocessing = preprocessing
        self.resident = ResidentData()
        self.is_continued = False
        # Boxed, so that Keras takes neither for a part of the model.
        self.lineage = types.SimpleNamespace(earlier=None, stream=None)
        self._finish_fit: Callable[[], None] | None = None
        self._compiled = inference.CompiledEncoder()
        self.step = self.add_weight(
            shape=(),
            initializer="zeros",
            dtype="int",
            trainable=False,
            aggregation="only_first_replica",
            name="step",
        )
        self._trackers = [keras.metrics.Mean(name=name) for name in self.logged]

    # What a method defines.

    def compute_losses(self, batch: TensorBatch, training: bool) -> Losses:
        """Means over a preprocessed batch: "loss", and each name in `logged`.

        An "added_loss" is added to "loss" afterwards, so it outlasts a subclass's own "loss".
        """
        raise NotImplementedError

    def changed_mask(self, first: Encoded, second: Encoded) -> Tensor:
        """True on the latents that differ, given the encoder's outputs for both halves."""
        return changes.by_default(first, second)

    def begin(self, sample: Batch) -> None:
        """Runs before the first update, to measure the data.

        Args:
            sample: arrays `first` and `second` of a few thousand training pairs, not yet scaled.
                In its first half, still pairs are as common as in the data.
        """

    def finish(self, sample: Batch) -> None:
        """Runs after the last update, on a sample like that of `begin`.

        What it assigns is saved with the model and left out of checkpoints. It should assign
        only variables that `compute_losses` doesn't read, so that training can go on exactly.
        """

    def build_encoder(self, shape: tuple[int, ...]) -> keras.Model:
        return networks.encoder(shape, self.latent_dim, self.architecture, self.seed)

    def finish_encoder(self, encoder: keras.Model, shape: tuple[int, ...]) -> keras.Model:
        """Adds whatever the method needs to any encoder: built in, given, or loaded."""
        return encoder

    def build_decoder(self, shape: tuple[int, ...]) -> keras.Model:
        return networks.decoder(shape, self.latent_dim, self.architecture, self.seed)

    def finish_decoder(self, decoder: keras.Model, shape: tuple[int, ...]) -> keras.Model:
        """As `finish_encoder`."""
        return decoder

    def update_groups(self) -> list[UpdateGroup]:
        # A fixed order, whichever network came first, matches a saved optimiser's slots.
        owners = (self.encoder, self.decoder, self)
        variables = {id(v): v for owner in owners for v in owner.trainable_variables}
        return [UpdateGroup("loss", list(variables.values()), self.optimizer)]

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.UPDATE_RULES[self.update_rule](self.learning_rate, self.steps)

    # What a method may call.

    @property
    def steps_done(self) -> int:
        return int(self.step.numpy())

    def progress(self, steps: int | None, training: bool = True) -> Tensor:
        """The share of a schedule of that many steps that is behind the model.

        It is 1 outside training, so that runs can be compared, and after `start_from`.
        """
        return ops.cast(self.step, "float32") / steps if training and not self.is_continued else 1.0

    @property
    def needs_sample(self) -> bool:
        """Whether `begin` or `finish` has anything to do."""
        own = type(self)
        return own.begin is not PairModel.begin or own.finish is not PairModel.finish

    @property
    def views(self) -> tuple[str, ...]:
        """The keys of a batch's observations."""
        return VIEWS[: 1 + self.is_paired * len(self.window)]

    @property
    def batch_keys(self) -> tuple[str, ...]:
        """The parts of a batch that the method may see."""
        return (*self.views, "changed_index") if self.needs_changed_index else self.views

    def encoded(self, observations: Tensor, training: bool = False) -> Encoded:
        """The encoder's outputs for a tensor of observations that are not yet scaled."""
        scaled = networks.scale_inputs(self.ready(), observations)
        return networks.run_encoder(self.encoder, scaled, training)

    def reconstruction_losses(self, targets: Tensor, decoded: Tensor) -> Tensor:
        """Each observation's negative log-likelihood, less any constant.

        Bernoulli for images, and Gaussian with unit variance for vectors.
        """
        loss = likelihoods.unit_gaussian if self.ready().kind == "vector" else likelihoods.bernoulli
        return loss(targets, ops.cast(decoded, "float32"))

    def encode_parts(self, parts: Sequence[Tensor], training: bool) -> Encoded:
        """The encoder's outputs for all rows of one or two scaled batches, such as both halves."""
        parts = micro_batches.cut(parts, micro_batches.count(self, self.encoder))
        outputs = [networks.run_encoder(self.encoder, part, training) for part in parts]
        return {name: ops.concatenate([part[name] for part in outputs]) for name in outputs[0]}

    # Building and saving.

    def build(self, input_shape: Any) -> None:
        if isinstance(input_shape, dict):
            input_shape = input_shape["first"]
        shape = observation_shape(input_shape)
        with networks.made_with(self.dtype_policy):
            encoder = self.build_encoder(shape) if self.encoder is None else self.encoder
            self.encoder = self.finish_encoder(encoder, shape)
            decoder = self.build_decoder(shape) if self.decoder is None else self.decoder
            self.decoder = self.finish_decoder(decoder, shape)
        self.check_networks(
            networks.run_encoder(self.encoder, keras.Input(shape)),
            self.decoder(keras.Input((self.latent_dim,))),
            shape,
        )

    def check_networks(self, encoded: Encoded, decoded: Tensor, shape: tuple[int, ...]) -> None:
        for name, output in encoded.items():
            if output.shape[1:] != (self.latent_dim,):
                raise UsageError(
                    f"The encoder's {name} has shape {output.shape}, but latent_dim is "
                    f"{self.latent_dim}."
                )
        if decoded.shape[1:] != shape:
            raise UsageError(
                f"The decoder returns shape {decoded.shape}, but observations have shape {shape}."
            )

    def ready(self) -> Preprocessing:
        """Creates any weights that don't exist yet, and returns the preprocessing."""
        if self.preprocessing is None:
            raise UsageError(
                "The model has seen no data yet. Call fit first, or make it with "
                "preprocessing=source.preprocessing."
            )
        if not self.built:
            with backend.active.scope_of(self):
                self.build((None, *self.preprocessing.shape))
        return self.preprocessing

    def build_optimizers(self) -> None:
        """Creates every variable that a step needs."""
        self.ready()
        with backend.active.scope_of(self):
            for group in self.update_groups():
                if not group.optimizer.built:
                    group.optimizer.build(group.variables)

    def compile(self, optimizer: keras.Optimizer | None = None, **kwargs: Any) -> None:
        """As in Keras, with the method's own optimiser unless one is given."""
        if kwargs.get("loss") or kwargs.get("metrics"):
            raise UsageError("This model brings its own loss and metrics; compile it without.")
        super().compile(self.default_optimizer() if optimizer is None else optimizer, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.preprocessing:
            self.build_optimizers()

    def get_config(self) -> dict[str, Any]:
        preprocessing = self.ready().get_config() if self.preprocessing else None
        return {name: getattr(self, name) for name in saving.default_settings(type(self))} | {
            "name": self.name,
            "dtype": self.dtype_policy.name,
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            "decoder": keras.saving.serialize_keras_object(self.decoder),
            "preprocessing": preprocessing,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "PairModel":
        model = cls(**saving.read_config(config))
        if model.preprocessing:
            model.ready()
        return model

    def save(self, *args: Any, **kwargs: Any) -> Any:
        self.finish_early()
        return super().save(*args, **kwargs)

    def save_weights(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """As in Keras, with what the first `fit` decided, so that a fresh model can load them."""
        self.finish_early()
        with saving.adding_decisions(self, filepath, overwrite):
            super().save_weights(filepath, overwrite, **kwargs)

    def load_weights(self, filepath: PathLike, *args: Any, **kwargs: Any) -> None:
        """As in Keras. A model that has seen no data takes the file's preprocessing too."""
        if self.preprocessing is None or not self.built:
            self.preprocessing, decided = saving.read_decisions(filepath, self.preprocessing)
            self._take_open_settings(decided)
        self.ready()
        if self.compiled:
            self.build_optimizers()
        super().load_weights(filepath, *args, **kwargs)

    def _take_open_settings(self, values: dict[str, Any]) -> None:
        for name in () if self.built else self.for_sequences.keys() & values.keys():
            if getattr(self, name, False) is None:
                setattr(self, name, values[name])

    # Training.

    def start_from(self, earlier: "PairModel") -> None:
        """Takes the weights and scaling of a trained model with the same settings.

        Training then refines its latents: it skips `begin`, and the start of any schedule.
        """
        self.preprocessing = earlier.ready()
        self._take_open_settings(
            {name: getattr(earlier, name, None) for name in self.for_sequences}
        )
        self.ready()
        with introduced("The two models' networks differ", ValueError):
            self.set_weights(earlier.get_weights())
        self.step.assign(0)
        self.is_continued = True
        self.lineage.earlier = earlier
        self.train_function = None

    def fit(
        self,
        x: Pairs = None,
        y: Pairs = None,
        *args: Any,
        data_on_device: bool | None = None,
        updates_only: bool = False,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """As in Keras. Takes a stream of batches, arrays as (first, second) or a dict, or a source.

        With a source, and no `steps_per_epoch`, the epochs share the model's `steps`. A method
        with a window of frames also takes one array, of frames in order.

        Args:
            data_on_device: for a stream from `datasets.pairs` or `batches`, whether to keep its
                whole source on the device. By default, on an accelerator if it is under 4 GiB.
            updates_only: leaves out `begin` and `finish`, for a caller that runs them itself.
        """
        given = inspect.signature(super().fit).bind(None, None, *args, **kwargs).arguments
        options = {name: value for name, value in given.items() if value is not None}
        pairs = fitting.training_pairs(self, x if y is None else (x, y), options)
        self.lineage.stream = stream = own_stream(pairs)
        if stream is not None and stream.source.pairing == "sequence":
            self._take_open_settings(self.for_sequences)
        data = fitting.checked(self, pairs, options)
        optimizers.check_callbacks(self.optimizer, options.get("callbacks", ()))
        if (held_out := options.get("validation_data")) is not None:
            size = "validation_batch_size"
            options["validation_data"] = fitting.checked(self, held_out, options, size)
        if self.needs_sample and not updates_only:
            sample, data = (stream.sample(), data) if stream else fitting.sample(data, self.ready())
            if not self.steps_done and not self.is_continued:
                self.begin(sample)
            self._finish_fit = functools.partial(self.finish, sample)
        try:
            steps = options.get("steps_per_epoch", math.inf) * options.get("epochs", 1)
            rows = self.resident.rows(self, pairs, data_on_device, steps)
            data = data if rows is None else rows
            options.setdefault("shuffle", isinstance(data, dict | keras.utils.PyDataset))
            history = super().fit(data, **options)
            self.finish_early()
        except KeyboardInterrupt:
            # On JAX the interrupted step may have taken the weights with it.
            with contextlib.suppress(Exception):
                self.finish_early()
            raise
        finally:
            self._finish_fit = None
        return history

    def finish_early(self) -> None:
        """During `fit`, does the method's last step on the weights so far. Training goes on."""
        if self._finish_fit is not None:
            self._finish_fit()

    def evaluate(self, x: Pairs = None, y: Pairs = None, **kwargs: Any) -> Any:
        if not kwargs.get(keras_internals.WITHIN_FIT):
            x = fitting.checked(self, x if y is None else (x, y), kwargs)
        return super().evaluate(x, **kwargs)

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is None or force:
            self.train_function = backend.active.replicate(self, self.train_step)
            super().make_train_function()

    def make_test_function(self, force: bool = False) -> None:
        if self.test_function is None or force:
            self.test_function = backend.active.replicate(self, self.test_step)
            super().make_test_function()

    @property
    def non_trainable_variables(self) -> list[keras.Variable]:
        return super().non_trainable_variables + self.resident.variables

    def train_step(self, *state_and_data: Any) -> Any:
        *state, data = state_and_data
        batch = self.resident.looked_up(inputs.as_batch(data, self.batch_keys), *state)
        return backend.active.train_step(self, batch, *state)

    def test_step(self, *state_and_data: Any) -> Any:
        *state, data = state_and_data
        return backend.active.test_step(self, inputs.as_batch(data, self.batch_keys), *state)

    def call(self, data: Any, training: bool = False) -> Any:
        """The losses of a batch of pairs, or the codes of single observations."""
        preprocessing = self.ready()
        if not isinstance(data, dict):
            return self.encoded(data, training)["mean"]
        batch = inputs.as_batch(data, self.batch_keys)
        for view in self.views:
            batch[view] = networks.scale_inputs(preprocessing, batch[view])
        losses = self.compute_losses(batch, training)
        # `self.losses` are the regularisers in a user's own networks.
        added = [*self.losses, losses.pop("added_loss")] if "added_loss" in losses else self.losses
        return losses | {"loss": sum(added, losses["loss"])}

    def record(self, losses: Losses, batch: TensorBatch) -> Losses:
        pairs = ops.shape(batch["first"])[0]
        trackers = [metric for metric in self.metrics if metric.name in losses]
        for tracker in trackers:
            tracker.update_state(losses[tracker.name], sample_weight=pairs)
        return {tracker.name: tracker.result() for tracker in trackers}

    # Using a trained model.

    def posterior(self, observations: ArrayLike) -> dict[str, np.ndarray]:
        """The encoder's `mean` and, where it has one, `log_variance`, as arrays."""
        return self._compiled(self, observations)

    def encode(self, observations: ArrayLike) -> np.ndarray:
        """The code of each observation, of shape (n, latent_dim).

        A model that was trained on resized pictures also takes whole frames of any other size,
        and crops and resizes them as in training.
        """
        return self.posterior(observations)["mean"]

    def decode(self, codes: ArrayLike) -> np.ndarray:
        """Images with values in 0..1, or vectors in their original units."""
        preprocessing = self.ready()
        codes = inputs.to_numpy(codes).astype(np.float32)
        if codes.ndim != 2 or codes.shape[1] != self.latent_dim:
            raise UsageError(f"Expected codes of shape (n, {self.latent_dim}); got {codes.shape}.")

        def run(batch: Tensor) -> Tensor:
            return networks.run_decoder(self.decoder, batch, preprocessing)

        return preprocessing.restore(inference.eagerly(run, codes, preprocessing.size))

    def active_latents(self, observations: ArrayLike) -> np.ndarray:
        """The indices of the latents whose variance over `observations` is above 0.01."""
        return np.flatnonzero(self.encode(observations).var(axis=0) > ACTIVE_VARIANCE)

    def changed(self, first: np.ndarray, second: np.ndarray) -> Changes:
        """Which latents differ between the observations of each pair, and how many."""
        if len(first) != len(second):
            raise UsageError(f"Got {len(first)} first observations and {len(second)} second ones.")
        posteriors = self.posterior(first), self.posterior(second)
        mask = backend.active.infer(lambda halves: self.changed_mask(*halves), posteriors)
        return Changes(mask, mask.sum(axis=1))

    def mean_losses(
        self, pairs: Pairs, steps: int | None = 1000, **kwargs: Any
    ) -> dict[str, float]:
        """The logged losses over `steps` batches, or over all of arrays; the same every time."""
        steps = None if isinstance(pairs, tuple | list | dict | np.ndarray) else steps
        with inference.first_noise(self):
            return self.evaluate(pairs, steps=steps, return_dict=True, **{"verbose": 0} | kwargs)

    def selection_loss(self, pairs: Pairs, steps: int | None = 1000) -> float:
        """The label-free loss for choosing among runs of one method; lower is better."""
        return self.mean_losses(pairs, steps)[self.selected_by]


keras_internals.skip_symbolic_build(PairModel)
