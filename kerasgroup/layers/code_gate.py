from typing import Any

import keras
from keras import ops

from kerasgroup.backend import Tensor

# Weights have to cross orders of magnitude at a rate chosen for the rest of the network.
_SPEED = 5.0
_SMALLEST_SHARE = 0.1


@keras.saving.register_keras_serializable("kerasgroup")
class CodeGate(keras.layers.Layer):
    """Holds a positive weight for each code, and zeroes codes under a tenth of the largest.

    In training every code passes, so one that was switched off can still find a use.
    """

    is_row_wise = True

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", keras.config.floatx())
        super().__init__(**kwargs)

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.exponents = self.add_weight(
            input_shape[-1:], "zeros", name="exponents", autocast=False
        )

    def code_weights(self) -> Tensor:
        return ops.exp(_SPEED * self.exponents)

    def switch_off(self, codes: Tensor) -> Tensor:
        weights = self.code_weights()
        return ops.where(weights > _SMALLEST_SHARE * ops.max(weights), codes, 0.0)

    def call(self, codes: Tensor, training: bool = False) -> Tensor:
        return codes if training else self.switch_off(codes)
