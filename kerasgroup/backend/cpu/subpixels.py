"""A stride of 2 as four channels: the four pixels of each 2x2 block, side by side."""

from keras import ops

from kerasgroup.backend import Tensor


def pack(images: Tensor) -> Tensor:
    _, height, width, channels = images.shape
    blocks = ops.reshape(images, (-1, height // 2, 2, width // 2, 2 * channels))
    return ops.reshape(ops.swapaxes(blocks, 2, 3), (-1, height // 2, width // 2, 4 * channels))


def unpack(packed: Tensor) -> Tensor:
    _, height, width, channels = packed.shape
    blocks = ops.reshape(packed, (-1, height, width, 2, channels // 2))
    return ops.reshape(ops.swapaxes(blocks, 2, 3), (-1, 2 * height, 2 * width, channels // 4))


def growing_kernel(kernel: Tensor) -> Tensor:
    """A transposed convolution's kernel, as that of a plain one with packed outputs."""
    side, _, outputs, inputs = kernel.shape
    taps = ops.flip(ops.reshape(kernel, (side // 2, 2, side // 2, 2, outputs, inputs)), (0, 2))
    ordered = ops.transpose(taps, (0, 2, 5, 1, 3, 4))
    return ops.reshape(ordered, (side // 2, side // 2, inputs, 4 * outputs))
