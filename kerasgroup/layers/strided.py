"""Keras's convolutions, with the same weights and results, by quicker routes on a CPU.

Stored models hold their weights under these classes' names.
"""

import keras
from keras import ops

from kerasgroup.backend import Tensor
from kerasgroup.backend.cpu import convolutions


def _is_usual(layer: keras.layers.Layer) -> bool:
    layout = (layer.kernel_size, layer.strides, layer.padding, layer.data_format, layer.use_bias)
    return layout == ((4, 4), (2, 2), "same", "channels_last", True)


@keras.saving.register_keras_serializable("kerasgroup")
class Shrink(keras.layers.Conv2D):
    is_row_wise = True

    def call(self, inputs: Tensor) -> Tensor:
        weights = map(ops.convert_to_tensor, (self.kernel, self.bias))
        outputs = convolutions.shrink(inputs, *weights) if _is_usual(self) else None
        return super().call(inputs) if outputs is None else self.activation(outputs)


@keras.saving.register_keras_serializable("kerasgroup")
class Grow(keras.layers.Conv2DTranspose):
    is_row_wise = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        kernel, bias = map(ops.convert_to_tensor, (self.kernel, self.bias))
        outputs = convolutions.grow(inputs, kernel, bias, training) if _is_usual(self) else None
        return super().call(inputs) if outputs is None else self.activation(outputs)
