from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgroup.backend import Tensor

# The amplitude, per pixel, above which the scale turns logarithmic.
_KNEE = 1e-3


def _waves(size: int, frequencies: np.ndarray) -> np.ndarray:
    angles = 2 * np.pi * np.outer(np.arange(size), frequencies) / size
    return (np.hstack([np.cos(angles), np.sin(angles)]) / size).astype(np.float32)


@keras.saving.register_keras_serializable("kerasgroup")
class AmplitudeSpectrum(keras.layers.Layer):
    """log(1 + 1000 · |Fourier transform|) of the mean of an image's channels, flattened.

    Moving an object changes only the phases, so these features show its shape, size and angle
    wherever it is. Strided convolutions take very long to learn that.

    Args:
        cycles: the highest frequency kept, in cycles an image side.
    """

    is_row_wise = True

    def __init__(self, cycles: int = 10, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", keras.config.floatx())
        super().__init__(**kwargs)
        self.cycles = cycles
        self.built = True

    def call(self, images: Tensor) -> Tensor:
        _, height, width, channels = images.shape
        down, across = (min(self.cycles, side // 2) for side in (height, width))
        # So few frequencies are cheaper as two matrix products than as an FFT.
        along_rows = np.repeat(_waves(width, np.arange(across + 1)), channels, axis=0) / channels
        along_columns = _waves(height, np.arange(-down, down + 1))
        sums = ops.matmul(ops.reshape(images, (-1, width * channels)), along_rows)
        sums = ops.transpose(ops.reshape(sums, (-1, height, 2 * (across + 1))), (0, 2, 1))
        sums = ops.matmul(ops.reshape(sums, (-1, height)), along_columns)
        sums = ops.reshape(sums, (-1, 2, across + 1, 2, 2 * down + 1))
        real = sums[:, 0, :, 0] - sums[:, 1, :, 1]
        imaginary = sums[:, 0, :, 1] + sums[:, 1, :, 0]
        # The small term keeps the root's gradient finite at zero.
        amplitudes = ops.sqrt(ops.square(real) + ops.square(imaginary) + 1e-20)
        # Not `log1p`, which tf2onnx lacks.
        return ops.reshape(ops.log(1 + amplitudes / _KNEE), (-1, (across + 1) * (2 * down + 1)))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"cycles": self.cycles}
