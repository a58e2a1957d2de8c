"""The built-in networks: the paper's, its released code's, and a compact pair for CPUs."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from kerasgroup.backend import Tensor
from kerasgroup.layers import AmplitudeSpectrum, EdgeStrength
from kerasgroup.layers.strided import Grow, Shrink

ARCHITECTURES = ("paper", "reference", "compact")
_PAPER_UNITS = 256
_COMPACT_UNITS = 128
_PATCH = 4
Shape = tuple[int, ...]


class _Layers:
    """Makes layers whose initial weights all follow from one seed."""

    def __init__(self, architecture: str, seed: Sequence[int]) -> None:
        self._rng = np.random.default_rng(seed)
        # Glorot's smaller weights would shrink the signal through the compact networks.
        self._kind = "LecunUniform" if architecture == "compact" else "GlorotUniform"

    def _options(self, activation: str | None) -> dict[str, Any]:
        initializer = getattr(keras.initializers, self._kind)(int(self._rng.integers(2**31 - 1)))
        return {"activation": activation, "kernel_initializer": initializer}

    def dense(self, units: int, activation: str | None = "relu", **kwargs: Any) -> layers.Layer:
        return layers.Dense(units, **kwargs, **self._options(activation))

    def shrink(self, filters: int, kernel: int, stride: int = 2) -> layers.Layer:
        options = self._options("relu")
        return Shrink(filters, kernel, stride, "same", "channels_last", **options)

    def grow(self, filters: int, activation: str | None = "relu") -> layers.Layer:
        options = self._options(activation) | {"data_format": "channels_last"}
        return Grow(filters, 4, 2, "same", **options)

    def normalised(self, hidden: Tensor, depth: int) -> Tensor:
        """Dense layers normalised per example, so a code never depends on its batch."""
        for _ in range(depth):
            hidden = self.dense(_COMPACT_UNITS, None)(hidden)
            hidden = layers.ReLU()(layers.LayerNormalization(epsilon=1e-5)(hidden))
        return hidden


def _halvings(shape: Shape) -> int:
    """How many stride-2 layers bring the longer side down to 4; four for 64 pixels."""
    return max(1, math.ceil(math.log2(max(shape[:2]) / 4)))


def _patch_halvings(shape: Shape) -> int:
    """How many of them one layer of patches replaces; none in very small images."""
    return int(math.log2(_PATCH)) if _halvings(shape) > 2 else 0


def _filters(level: int) -> int:
    return 32 if level < 2 else 64


def _paper_features(make: _Layers, hidden: Tensor, shape: Shape, late_kernel: int) -> Tensor:
    if len(shape) == 1:
        hidden = make.dense(_PAPER_UNITS)(make.dense(_PAPER_UNITS)(hidden))
    else:
        for level in range(_halvings(shape)):
            hidden = make.shrink(_filters(level), 4 if level < 2 else late_kernel)(hidden)
        hidden = layers.Flatten("channels_last")(hidden)
    return make.dense(_PAPER_UNITS)(hidden)


def _compact_features(make: _Layers, inputs: Tensor, shape: Shape) -> Tensor:
    """Convolutions on patches say where things are; the spectrum of edges says what they are."""
    if len(shape) == 1:
        return make.normalised(inputs, 4)
    hidden = inputs - ops.mean(inputs, axis=(1, 2, 3), keepdims=True)
    if _patch_halvings(shape):
        hidden = make.shrink(32, _PATCH, _PATCH)(hidden)
    for _ in range(_patch_halvings(shape), _halvings(shape)):
        hidden = make.shrink(64, 3)(hidden)
    placed = make.normalised(layers.Flatten("channels_last")(hidden), 1)
    has_edges = min(shape[:2]) > 1
    spectrum = AmplitudeSpectrum()(EdgeStrength()(inputs) if has_edges else inputs)
    anywhere = make.normalised(spectrum - ops.mean(spectrum, axis=1, keepdims=True), 2)
    return make.normalised(layers.Concatenate()([placed, anywhere]), 1)


def encoder(
    shape: Shape,
    latent_dim: int,
    architecture: str,
    seed: int,
    heads: Sequence[str] = ("mean", "log_variance"),
) -> keras.Model:
    """Convolutional for images, with a depth that follows their size; an MLP for vectors."""
    make = _Layers(architecture, [seed, 0])
    inputs = keras.Input(shape)
    if architecture == "compact":
        hidden = _compact_features(make, inputs, shape)
    else:
        hidden = _paper_features(make, inputs, shape, 2 if architecture == "reference" else 4)
    # Half precision would leave a code three digits.
    outputs = {
        name: make.dense(latent_dim, None, name=f"{name}_head", dtype="float32")(hidden)
        for name in heads
    }
    return keras.Model(inputs, outputs, name="encoder")


def decoder(shape: Shape, latent_dim: int, architecture: str, seed: int) -> keras.Model:
    """The mirror image of `encoder`, cropped to sizes that are no power of two."""
    make = _Layers(architecture, [seed, 1])
    latents = keras.Input((latent_dim,))
    is_compact = architecture == "compact"
    hidden = make.normalised(latents, 2) if is_compact else make.dense(_PAPER_UNITS)(latents)
    if len(shape) == 1:
        hidden = make.dense(_PAPER_UNITS)(make.dense(_PAPER_UNITS)(hidden))
        return keras.Model(latents, make.dense(shape[0], None)(hidden), name="decoder")
    levels = _halvings(shape)
    last_layer_levels = (is_compact and _patch_halvings(shape)) or 1
    start = (*(math.ceil(side / 2**levels) for side in shape[:2]), 64)
    hidden = layers.Reshape(start)(make.dense(math.prod(start))(hidden))
    for level in reversed(range(last_layer_levels - 1, levels - 1)):
        hidden = make.grow(32 if is_compact else _filters(level))(hidden)
    if last_layer_levels == 1:
        images = make.grow(shape[2], None)(hidden)
    else:
        images = _draw_patches(make, hidden, shape[2])
    spare = [(0, drawn - side) for drawn, side in zip(images.shape[1:3], shape, strict=False)]
    if np.any(spare):
        images = layers.Cropping2D(spare, "channels_last")(images)
    return keras.Model(latents, images, name="decoder")


def discriminator(latent_dim: int, units: int, seed: int) -> keras.Model:
    """FactorVAE's: from latents to two logits."""
    make = _Layers("paper", [seed, 2])
    hidden = latents = keras.Input((latent_dim,))
    for _ in range(6):
        hidden = layers.LeakyReLU(0.2)(make.dense(units, None)(hidden))
    return keras.Model(latents, make.dense(2, None)(hidden), name="discriminator")


def _draw_patches(make: _Layers, hidden: Tensor, channels: int) -> Tensor:
    """A patch for each position, as one matrix product; a transposed convolution is slower."""
    _, rows, columns, _ = hidden.shape
    patches = make.dense(_PATCH * _PATCH * channels, None)(hidden)
    patches = layers.Reshape((rows, columns, _PATCH, _PATCH * channels))(patches)
    return layers.Reshape((rows * _PATCH, columns * _PATCH, channels))(
        layers.Permute((1, 3, 2, 4))(patches)
    )
