"""PyTorch's own calls, which fuse the bias and the padding that Keras applies in extra passes."""

from typing import Any

import torch
from torch.nn import functional

from kerasgroup.backend import Tensor


def _strided(convolve: Any, images: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    weight = kernel.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return convolve(images.permute(0, 3, 1, 2), weight, bias, 2, 1).permute(0, 2, 3, 1)


def shrink(images: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    return _strided(functional.conv2d, images, kernel, bias)


def grow(images: Tensor, kernel: Tensor, bias: Tensor, training: bool) -> Tensor:
    return _strided(functional.conv_transpose2d, images, kernel, bias)
