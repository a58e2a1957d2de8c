from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgroup.backend import Tensor

_GAIN = 4.0


@keras.saving.register_keras_serializable("kerasgroup")
class EdgeStrength(keras.layers.Layer):
    """Roberts' cross, saturated so that an outline looks alike whatever colours meet at it.

    Maps images in 0..1 of shape (n, height, width, channels) to (n, height - 1, width - 1, 1).
    """

    is_row_wise = True

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True

    def call(self, images: Tensor) -> Tensor:
        _, height, width, channels = images.shape
        # Whole rows, and a matrix product for the sum: operations along a short last axis are slow.
        rows = ops.reshape(images, (-1, height, width * channels))
        falling = rows[:, :-1, :-channels] - rows[:, 1:, channels:]
        rising = rows[:, :-1, channels:] - rows[:, 1:, :-channels]
        contrast = ops.reshape(ops.abs(falling) + ops.abs(rising), (-1, channels))
        scale = ops.cast(np.full((channels, 1), _GAIN / channels), contrast.dtype)
        return ops.reshape(ops.tanh(ops.matmul(contrast, scale)), (-1, height - 1, width - 1, 1))
