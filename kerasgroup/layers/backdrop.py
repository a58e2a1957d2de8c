from typing import Any

import keras
import numpy as np
from scipy.special import logit

from kerasgroup.backend import Tensor
from kerasgroup.preprocessing.scaling import Preprocessing, chunks

# Keeps black and white within reach of the layers before.
_PALEST = 0.02


@keras.saving.register_keras_serializable("kerasgroup")
class Backdrop(keras.layers.Layer):
    """Adds the logits of the mean image, so that a decoder need draw only what moves."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        super().__init__(**kwargs)

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.logits = self.add_weight(input_shape[1:], "zeros", trainable=False, name="logits")

    def adapt(self, scaling: Preprocessing, images: np.ndarray) -> None:
        total = sum(scaling.scaled(chunk).sum(axis=0) for chunk in chunks(images))
        self.logits.assign(logit(np.clip(total / len(images), _PALEST, 1 - _PALEST)))

    def call(self, drawn: Tensor) -> Tensor:
        return drawn + self.logits
