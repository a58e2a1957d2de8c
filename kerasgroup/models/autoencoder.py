"""An encoder and a decoder with their preprocessing: building, using and saving them."""

import functools
import random
import types
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgroup import inference, kernels, networks, replicas
from kerasgroup.backend import Logs, Tensor
from kerasgroup.errors import MAX_SEED, UsageError, check_choice, check_integer
from kerasgroup.models import batches, options
from kerasgroup.networks import lanes
from kerasgroup.preprocessing import Preprocessing, observation_shape

MAX_LATENTS = 1024
_ACTIVE_VARIANCE = 0.01
_MOST_INFERENCE_ROWS = 4096


class Autoencoder(keras.Model):
    """The networks of a method, made when the shape of the observations is known.

    A subclass keeps each keyword argument of its constructor in an attribute of that name.

    Args:
        latent_dim: the number of latents.
        architecture: the built-in networks to use: "paper", "reference" or "compact".
        seed: decides the initial weights and any sampling noise.
        encoder, decoder: your own networks; see `kerasgroup.networks` for what they return.
        preprocessing: how inputs are scaled. By default the first `fit` decides from its data.
    """

    def __init__(
        self,
        *,
        latent_dim: int = 10,
        architecture: str = "paper",
        seed: int | None = None,
        encoder: keras.Model | None = None,
        decoder: keras.Model | None = None,
        preprocessing: Preprocessing | None = None,
        **kwargs: Any,
    ) -> None:
        # Under mixed precision, targets must not be rounded on their way in.
        super().__init__(autocast=False, **kwargs)
        seed = random.randrange(MAX_SEED) if seed is None else seed
        check_integer("latent_dim", latent_dim, 1, MAX_LATENTS)
        check_choice("architecture", architecture, networks.ARCHITECTURES)
        check_integer("seed", seed, 0, MAX_SEED)
        self.latent_dim, self.architecture, self.seed = int(latent_dim), architecture, int(seed)
        self.encoder: Any = encoder
        self.decoder: Any = decoder
        self.preprocessing = preprocessing
        # Boxed, so that Keras doesn't take it for a part of the model.
        self._compiled = types.SimpleNamespace(encoder=None, run=None)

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
            with replicas.strategy_scope(self):
                self.build((None, *self.preprocessing.shape))
        return self.preprocessing

    def encoded(self, observations: Tensor, training: bool = False) -> Logs:
        """The encoder's outputs for a tensor of observations that are not yet scaled."""
        scaled = networks.scale_inputs(self.ready(), observations)
        return networks.run_encoder(self.encoder, scaled, training)

    def reconstruction_losses(self, targets: Tensor, decoded: Tensor) -> Tensor:
        """Each observation's negative log-likelihood, less any constant.

        Bernoulli for images, and Gaussian with unit variance for vectors.
        """
        decoded = ops.cast(decoded, "float32")
        if self.ready().kind == "vector":
            return 0.5 * ops.sum(ops.square(decoded - targets), axis=1)
        return kernels.cross_entropies(decoded, targets)

    def encode_parts(self, parts: Sequence[Tensor], training: bool) -> Logs:
        """The encoder's outputs for all rows of one or two scaled batches, such as both halves."""
        parts = lanes.cut(parts, lanes.count(self, self.encoder))
        outputs = [networks.run_encoder(self.encoder, part, training) for part in parts]
        return {name: ops.concatenate([part[name] for part in outputs]) for name in outputs[0]}

    def posterior(self, observations: Any) -> dict[str, np.ndarray]:
        """The encoder's `mean` and, where it has one, `log_variance`, as arrays."""
        preprocessing = self.ready()
        if self._compiled.encoder is not self.encoder:
            self._compiled.encoder = self.encoder
            self._compiled.run = inference.compiled(self.encoded, self.encoder)
        run = (
            functools.partial(inference.infer, self.encoded)
            if self.run_eagerly
            else self._compiled.run
        )
        parts = _in_batches(batches.to_numpy(observations), preprocessing.size)
        outputs = inference.map_batches(
            lambda part: run(preprocessing.for_device(preprocessing.check(part))), parts
        )
        return {name: np.concatenate([part[name] for part in outputs]) for name in outputs[0]}

    def encode(self, observations: Any) -> np.ndarray:
        """The code of each observation, of shape (n, latent_dim)."""
        return self.posterior(observations)["mean"]

    def decode(self, codes: Any) -> np.ndarray:
        """Images with values in 0..1, or vectors in their original units."""
        preprocessing = self.ready()
        codes = batches.to_numpy(codes).astype(np.float32)
        if codes.ndim != 2 or codes.shape[1] != self.latent_dim:
            raise UsageError(f"Expected codes of shape (n, {self.latent_dim}); got {codes.shape}.")

        def run(batch: Tensor) -> Tensor:
            return networks.run_decoder(self.decoder, batch, preprocessing)

        parts = _in_batches(codes, preprocessing.size)
        return preprocessing.restore(np.concatenate([inference.infer(run, part) for part in parts]))

    def active_latents(self, observations: Any) -> np.ndarray:
        """The indices of the latents whose variance over `observations` is above 0.01."""
        return np.flatnonzero(self.encode(observations).var(axis=0) > _ACTIVE_VARIANCE)

    def get_config(self) -> dict[str, Any]:
        preprocessing = self.ready().get_config() if self.preprocessing else None
        return {name: getattr(self, name) for name in options.defaults(type(self))} | {
            "name": self.name,
            "dtype": self.dtype_policy.name,
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            "decoder": keras.saving.serialize_keras_object(self.decoder),
            "preprocessing": preprocessing,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Autoencoder":
        model = cls(**networks.read_config(config))
        if model.preprocessing:
            model.ready()
        return model


def _in_batches(array: np.ndarray, values_each: int) -> list[np.ndarray]:
    if not array.ndim or not len(array):
        raise UsageError(f"Expected a batch with at least one row; got shape {array.shape}.")
    rows = int(np.clip(inference.BATCH_VALUES // values_each, 1, _MOST_INFERENCE_ROWS))
    return np.split(array, range(rows, len(array), rows))
