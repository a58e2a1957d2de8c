"""Background subtraction for a fixed camera, under light that may drift."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from scipy import ndimage

from kerasgroup import backend
from kerasgroup.backend import Tensor

SIDE = 32
_LIGHT_CELLS = 8
# Added to each pixel before a ratio is taken, so that black has one too.
_BLACK_LEVEL = 0.1
_REACH_OF_MOTION = 7


def shrunk(images: Tensor, side: int) -> Tensor:
    """Images of any size as side x side."""
    factors = tuple(max(1, length // side) for length in images.shape[1:3])
    if factors != (1, 1):
        images = ops.average_pool(images, factors, factors, data_format="channels_last")
    if tuple(images.shape[1:3]) == (side, side):
        return images
    return ops.image.resize(images, (side, side), data_format="channels_last")


class Separated(NamedTuple):
    """What `Foreground` makes of n images with c channels.

    Attributes:
        images: (n, 32, 32, c).
        mask: (n, 32, 32, 1), from 0 on the background to 1 on anything else.
        residual: (n, 32, 32, c), the image less the lit background, and 0 where that is noise.
        log_light: (n, c), the log of the factor by which the background is lit.
    """

    images: Tensor
    mask: Tensor
    residual: Tensor
    log_light: Tensor


@keras.saving.register_keras_serializable("kerasgroup")
class Foreground(keras.layers.Layer):
    """Parts images with values in 0..1 into light and foreground, once `adapt` has seen some."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        super().__init__(**kwargs)

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = (SIDE, SIDE, input_shape[-1])
        self.background = self.add_weight(shape, "zeros", trainable=False, name="background")
        # Differences under the first are noise; the second is that of a typical object.
        self.levels = self.add_weight(
            (2,), keras.initializers.Constant(0.1), trainable=False, name="levels"
        )

    def _light_and_residual(self, images: Tensor) -> tuple[Tensor, Tensor]:
        lifted = images + _BLACK_LEVEL
        background = self.background + _BLACK_LEVEL
        ratios = shrunk(lifted, _LIGHT_CELLS) / shrunk(background[None], _LIGHT_CELLS)
        ratios = ops.reshape(ratios, (-1, _LIGHT_CELLS**2, images.shape[-1]))
        # The median, since objects cover some of the cells.
        light = ops.top_k(ops.transpose(ratios, (0, 2, 1)), _LIGHT_CELLS**2 // 2)[0][..., -1]
        return light, lifted - light[:, None, None] * background

    def call(self, images: Tensor) -> Separated:
        images = shrunk(images, SIDE)
        light, residual = self._light_and_residual(images)
        noise, typical = ops.unstack(ops.square(self.levels))
        energy = ops.relu(ops.mean(ops.square(residual), axis=-1, keepdims=True) - noise)
        # Faint specks far from an object would swamp its second moments.
        strength = ops.relu(energy - typical / 100)
        # It saturates as early as the noise allows, so that an area hardly depends on its colour.
        mask = strength / (strength + typical / 16 + 4 * noise)
        return Separated(images, mask, residual * (energy / (energy + noise)), ops.log(light))

    def adapt(self, first: np.ndarray, second: np.ndarray) -> None:
        """Finds the background and the noise, from pairs of nearby frames of 32x32."""
        motion = np.sqrt(np.mean((first - second) ** 2, axis=-1, keepdims=True))
        motion = ndimage.maximum_filter(motion, _REACH_OF_MOTION, axes=(1, 2))
        # Near something that moves, a pixel is unlikely to show the background.
        weights = np.broadcast_to(1 / (1 + (motion / (motion.mean() + 1e-9)) ** 2), first.shape)

        def median(images: np.ndarray) -> np.ndarray:
            return np.quantile(images, 0.5, axis=0, weights=weights, method="inverted_cdf")

        self.background.assign(median(first))
        light, _ = backend.active.infer(self._light_and_residual, first)
        self.background.assign(median((first + _BLACK_LEVEL) / light[:, None, None]) - _BLACK_LEVEL)
        _, residual = backend.active.infer(self._light_and_residual, first)
        distances = np.sqrt(np.mean(np.float64(residual) ** 2, axis=-1))
        typical = np.sum(distances**3) / (np.sum(distances**2) + 1e-12)
        noise = min(3 * np.median(distances), typical / 3)
        self.levels.assign(np.array([noise, typical], np.float32).clip(min=1e-3))
