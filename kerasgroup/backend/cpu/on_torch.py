"""PyTorch's own transposed convolution fuses the bias and the padding, unlike Keras's."""

import torch
from torch.nn import functional

from kerasgroup.backend import Tensor


def shrink(images: Tensor, kernel: Tensor, bias: Tensor) -> None:
    return None


def grow(images: Tensor, kernel: Tensor, bias: Tensor, training: bool) -> Tensor:
    weight = kernel.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    grown = functional.conv_transpose2d(images.permute(0, 3, 1, 2), weight, bias, 2, 1)
    return grown.permute(0, 2, 3, 1)
