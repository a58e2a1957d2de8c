"""The model that every method extends: its networks, the shared step, and saving."""

import random
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
from keras import ops

from kerasgroup import backend, networks, optimizers
from kerasgroup.backend import Logs, Tensor, UpdateGroup
from kerasgroup.errors import UsageError, check_choice, check_integer, check_number
from kerasgroup.models import batches, options
from kerasgroup.preprocessing import Preprocessing, observation_shape

MAX_LATENTS = 1024
_ACTIVE_VARIANCE = 0.01
_INFERENCE_BATCH = 256


class Changes(NamedTuple):
    """Which latents differ within each pair, (pairs, latents), and how many, (pairs,)."""

    mask: np.ndarray
    counts: np.ndarray


class PairModel(keras.Model):
    """An encoder and a decoder that learn from pairs. A method supplies `compute_losses`.

    A subclass keeps each keyword argument of its constructor in an attribute of that name.

    Args:
        latent_dim: the number of latents.
        learning_rate: of the optimiser that `compile()` makes when it is given none.
        update_rule: that optimiser: "adam" at a constant rate, or "muon" on a schedule.
        steps: the length of training that schedules are laid out for, if it is known.
        architecture: the built-in networks to use.
        seed: decides the initial weights and the sampling noise.
        encoder, decoder: your own networks; see `kerasgroup.networks` for what they return.
        preprocessing: how inputs are scaled. By default the first `fit` decides from its data.
    """

    # The keys of `compute_losses`, besides "loss", that logs and the history show.
    logged: ClassVar[tuple[str, ...]] = ()
    # The key that ranks trained models without labels.
    selected_by: ClassVar[str] = "loss"
    needs_changed_index: ClassVar[bool] = False
    # Settings of the model or of its training, by preset. The first is the default.
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {}}

    def __init__(
        self,
        *,
        latent_dim: int = 10,
        learning_rate: float = 1e-4,
        update_rule: str = "adam",
        steps: int | None = None,
        architecture: str = "paper",
        seed: int | None = None,
        encoder: keras.Model | None = None,
        decoder: keras.Model | None = None,
        preprocessing: Preprocessing | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        seed = random.randrange(2**31 - 1) if seed is None else seed
        check_integer("latent_dim", latent_dim, 1, MAX_LATENTS)
        check_number("learning_rate", learning_rate, allow_zero=False)
        check_choice("update_rule", update_rule, optimizers.UPDATE_RULES)
        if steps is not None:
            check_integer("steps", steps)
        check_choice("architecture", architecture, networks.ARCHITECTURES)
        check_integer("seed", seed, 0, 2**31 - 1)
        self.latent_dim, self.learning_rate = int(latent_dim), learning_rate
        self.architecture, self.seed = architecture, int(seed)
        self.update_rule, self.steps = update_rule, steps
        self.encoder: Any = encoder
        self.decoder: Any = decoder
        self.preprocessing = preprocessing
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

    def compute_losses(self, batch: Logs, training: bool) -> Logs:
        """Means over a preprocessed batch: "loss", and each name in `logged`."""
        raise NotImplementedError

    def changed_mask(self, first: Logs, second: Logs) -> Tensor:
        """True on the latents that differ, given the encoder's outputs for both halves."""
        raise NotImplementedError

    def update_groups(self) -> list[UpdateGroup]:
        # A fixed order, whichever network came first, matches a saved optimiser's slots.
        owners = (self.encoder, self.decoder, self)
        variables = {id(v): v for owner in owners for v in owner.trainable_variables}
        return [UpdateGroup("loss", list(variables.values()), self.optimizer)]

    def build_encoder(self, shape: tuple[int, ...]) -> keras.Model:
        return networks.encoder(shape, self.latent_dim, self.architecture, self.seed)

    def finish_encoder(self, encoder: keras.Model, shape: tuple[int, ...]) -> keras.Model:
        """Adds whatever the method needs to any encoder: built in, given, or loaded."""
        return encoder

    def build_decoder(self, shape: tuple[int, ...]) -> keras.Model:
        return networks.decoder(shape, self.latent_dim, self.architecture, self.seed)

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.UPDATE_RULES[self.update_rule](self.learning_rate, self.steps)

    # Building and training.

    def build(self, input_shape: Any) -> None:
        if isinstance(input_shape, dict):
            input_shape = input_shape["first"]
        shape = observation_shape(input_shape)
        encoder = self.build_encoder(shape) if self.encoder is None else self.encoder
        self.encoder = self.finish_encoder(encoder, shape)
        self.decoder = self.build_decoder(shape) if self.decoder is None else self.decoder
        self.check_networks(
            networks.run_encoder(self.encoder, keras.Input(shape)),
            self.decoder(keras.Input((self.latent_dim,))),
            shape,
        )

    def check_networks(self, encoded: Logs, decoded: Tensor, shape: tuple[int, ...]) -> None:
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
            with backend.strategy_scope(self):
                self.build((None, *self.preprocessing.shape))
        return self.preprocessing

    def compile(self, optimizer: Any = None, **kwargs: Any) -> None:
        """As in Keras, with the method's own optimiser unless one is given."""
        if kwargs.get("loss") or kwargs.get("metrics"):
            raise UsageError("This model brings its own loss and metrics; compile it without.")
        super().compile(self.default_optimizer() if optimizer is None else optimizer, **kwargs)

    def build_optimizers(self) -> None:
        self.ready()
        with backend.strategy_scope(self):
            for group in self.update_groups():
                if not group.optimizer.built:
                    group.optimizer.build(group.variables)

    def _prepare(self, x: Any, y: Any = None) -> Any:
        label_limit = self.latent_dim if self.needs_changed_index else None
        data = x if y is None else (x, y)
        data, self.preprocessing = batches.prepare(data, self.preprocessing, label_limit)
        if not self.compiled:
            with backend.strategy_scope(self):
                self.compile()
        self.build_optimizers()
        return data

    def fit(
        self, x: Any = None, y: Any = None, batch_size: int | None = None, **kwargs: Any
    ) -> Any:
        """As in Keras. Takes a stream of batches, or arrays as (first, second) or a dict."""
        if kwargs.get("sample_weight") is not None or kwargs.get("class_weight") is not None:
            raise UsageError("Pairs cannot be weighted: drop sample_weight and class_weight.")
        data = self._prepare(x, y)
        if kwargs.get("validation_data") is not None:
            kwargs["validation_data"] = self._prepare(kwargs["validation_data"])
        kwargs.setdefault("shuffle", isinstance(data, dict | keras.utils.PyDataset))
        return super().fit(data, batch_size=batch_size, **kwargs)

    def evaluate(self, x: Any = None, y: Any = None, **kwargs: Any) -> Any:
        # Within `fit`, Keras passes the validation data that was prepared there.
        is_prepared = kwargs.get("_use_cached_eval_dataset")
        return super().evaluate(x if is_prepared else self._prepare(x, y), **kwargs)

    def train_step(self, *state_and_data: Any) -> Any:
        *state, data = state_and_data
        return backend.train_step(self, *state, batches.as_batch(data, self.needs_changed_index))

    def test_step(self, *state_and_data: Any) -> Any:
        *state, data = state_and_data
        return backend.test_step(self, *state, batches.as_batch(data, self.needs_changed_index))

    def call(self, inputs: Any, training: bool = False) -> Any:
        """The losses of a batch of pairs, or the codes of single observations."""
        preprocessing = self.ready()
        if not isinstance(inputs, dict):
            scaled = networks.scale_inputs(preprocessing, inputs)
            return networks.run_encoder(self.encoder, scaled, training)["mean"]
        batch = batches.as_batch(inputs, self.needs_changed_index)
        for half in ("first", "second"):
            batch[half] = networks.scale_inputs(preprocessing, batch[half])
        losses = self.compute_losses(batch, training)
        # Regularisers in a user's own networks.
        return losses | {"loss": sum(self.losses, losses["loss"])}

    def record(self, losses: Logs, batch: Logs) -> Logs:
        pairs = ops.shape(batch["first"])[0]
        trackers = [metric for metric in self.metrics if metric.name in losses]
        for tracker in trackers:
            tracker.update_state(losses[tracker.name], sample_weight=pairs)
        return {tracker.name: tracker.result() for tracker in trackers}

    def reconstruction_losses(self, targets: Tensor, decoded: Tensor) -> Tensor:
        """Each observation's negative log-likelihood, less any constant.

        Bernoulli for images, and Gaussian with unit variance for vectors.
        """
        decoded = ops.cast(decoded, "float32")
        if self.ready().kind == "vector":
            return 0.5 * ops.sum(ops.square(decoded - targets), axis=1)
        return ops.sum(backend.bernoulli_loss(targets, decoded), axis=(1, 2, 3))

    # Using a trained model.

    def posterior(self, observations: Any) -> dict[str, np.ndarray]:
        """The encoder's `mean` and, where it has one, `log_variance`, as arrays."""
        preprocessing = self.ready()
        observations = batches.to_numpy(observations)
        outputs = [
            backend.infer(
                lambda batch: networks.run_encoder(
                    self.encoder, networks.scale_inputs(preprocessing, batch)
                ),
                preprocessing.check(observations[start : start + _INFERENCE_BATCH]),
            )
            for start in range(0, len(observations) or 1, _INFERENCE_BATCH)
        ]
        return {name: np.concatenate([part[name] for part in outputs]) for name in outputs[0]}

    def encode(self, observations: Any) -> np.ndarray:
        """The code of each observation, of shape (n, latent_dim)."""
        return self.posterior(observations)["mean"]

    def decode(self, codes: Any) -> np.ndarray:
        """Images with values in 0..1, or vectors in their original units."""
        preprocessing = self.ready()
        codes = batches.to_numpy(codes).astype(np.float32)
        if codes.ndim != 2 or codes.shape[1] != self.latent_dim or not len(codes):
            raise UsageError(f"Expected codes of shape (n, {self.latent_dim}); got {codes.shape}.")

        def run(batch: Tensor) -> Tensor:
            decoded = ops.cast(self.decoder(batch, training=False), "float32")
            return decoded if preprocessing.kind == "vector" else ops.sigmoid(decoded)

        parts = np.split(codes, range(_INFERENCE_BATCH, len(codes), _INFERENCE_BATCH))
        return preprocessing.restore(np.concatenate([backend.infer(run, part) for part in parts]))

    def changed(self, first: Any, second: Any) -> Changes:
        """Which latents differ between the observations of each pair, and how many."""
        if len(first) != len(second):
            raise UsageError(f"Got {len(first)} first observations and {len(second)} second ones.")
        posteriors = self.posterior(first), self.posterior(second)
        mask = backend.infer(lambda halves: self.changed_mask(*halves), posteriors)
        return Changes(mask, mask.sum(axis=1))

    def active_latents(self, observations: Any) -> np.ndarray:
        """The indices of the latents whose variance over `observations` is above 0.01."""
        return np.flatnonzero(self.encode(observations).var(axis=0) > _ACTIVE_VARIANCE)

    def mean_losses(self, pairs: Any, steps: int | None = 1000, **kwargs: Any) -> dict[str, float]:
        """The logged losses over `steps` batches, or over all of arrays; the same every time."""
        if isinstance(pairs, tuple | list | dict):
            steps, kwargs = None, {"batch_size": 64} | kwargs
        weights = {id(weight) for weight in self.weights}
        noise = [(v, ops.convert_to_numpy(v)) for v in self.variables if id(v) not in weights]
        try:
            return self.evaluate(pairs, steps=steps, return_dict=True, **{"verbose": 0} | kwargs)
        finally:
            for generator_state, value in noise:
                generator_state.assign(value)

    def selection_loss(self, pairs: Any, steps: int | None = 1000) -> float:
        """The label-free loss for choosing among runs of one method; lower is better."""
        return self.mean_losses(pairs, steps)[self.selected_by]

    # Saving.

    def get_config(self) -> dict[str, Any]:
        preprocessing = self.ready().get_config() if self.preprocessing else None
        return {name: getattr(self, name) for name in options.defaults(type(self))} | {
            "name": self.name,
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            "decoder": keras.saving.serialize_keras_object(self.decoder),
            "preprocessing": preprocessing,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "PairModel":
        model = cls(**networks.read_config(config))
        if model.preprocessing:
            model.ready()
        return model

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.preprocessing:
            self.build_optimizers()
