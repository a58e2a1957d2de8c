"""oneDNN is quick, except where an image has so few channels that vector lanes stay empty."""

from typing import Any

import tensorflow as tf

from kerasgroup.backend import Tensor
from kerasgroup.backend.cpu import subpixels

_FEW_CHANNELS = 4


def shrink(images: Tensor, kernel: Tensor, bias: Tensor) -> None:
    return None


@tf.custom_gradient
def _grow_few(images: Tensor, kernel: Tensor) -> Any:
    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        of_kernel = tf.compat.v1.nn.conv2d_backprop_filter(
            upstream, kernel.shape, images, (1, 2, 2, 1), "SAME"
        )
        return tf.nn.conv2d(upstream, kernel, 2, "SAME"), of_kernel

    framed = subpixels.growing_kernel(tf.pad(kernel, [(1, 1), (1, 1), (0, 0), (0, 0)]))
    return tf.nn.depth_to_space(tf.nn.conv2d(images, framed, 1, "SAME"), 2), gradients


def grow(images: Tensor, kernel: Tensor, bias: Tensor, training: bool) -> Tensor | None:
    if not training:
        return None  # An export should hold the usual operations.
    height = 2 * images.shape[1]
    width = 2 * images.shape[2]
    channels = kernel.shape[2]
    if channels <= _FEW_CHANNELS:
        # Run eagerly, a custom gradient would take a variable for one that it must discover.
        grown = _grow_few(images, tf.convert_to_tensor(kernel))
    else:
        shape = (tf.shape(images)[0], height, width, channels)
        grown = tf.nn.conv2d_transpose(images, kernel, shape, 2)
    # The bias and its gradient are several times as quick along whole rows of pixels.
    rows = tf.nn.bias_add(tf.reshape(grown, (-1, width * channels)), tf.tile(bias, [width]))
    return tf.reshape(rows, (-1, height, width, channels))
