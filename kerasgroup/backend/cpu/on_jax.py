"""XLA's CPU code is slow at transposed convolutions, so these are made of plain ones."""

from typing import Any

import jax
from jax import lax
from jax import numpy as jnp

from kerasgroup.backend import Tensor
from kerasgroup.backend.cpu import subpixels

_FEW_CHANNELS = 4
_LAYOUT = ("NHWC", "HWIO", "NHWC")
_FRAME = ((1, 1), (1, 1))


def _convolve(images: Tensor, kernel: Tensor, stride: int, padding: Any) -> Tensor:
    return lax.conv_general_dilated(images, kernel, (stride, stride), padding, None, None, _LAYOUT)


def _packed(images: Tensor) -> Tensor:
    return subpixels.pack(jnp.pad(images, ((0, 0), *_FRAME, (0, 0))))


def _smaller(large: Tensor, kernel: Tensor) -> Tensor:
    if large.shape[3] > _FEW_CHANNELS:
        return _convolve(large, kernel, 2, _FRAME)
    blocks = kernel.reshape(2, 2, 2, 2, -1).swapaxes(1, 2).reshape(2, 2, -1, kernel.shape[3])
    return _convolve(_packed(large), blocks, 1, "VALID")


def _larger(small: Tensor, kernel: Tensor) -> Tensor:
    packed = _convolve(small, subpixels.growing_kernel(kernel), 1, _FRAME)
    return subpixels.unpack(packed)[:, 1:-1, 1:-1]


def _kernel_gradient(large: Tensor, small: Tensor) -> Tensor:
    like = jax.ShapeDtypeStruct((4, 4, large.shape[3], small.shape[3]), large.dtype)
    return jax.linear_transpose(lambda kernel: _convolve(large, kernel, 2, _FRAME), like)(small)[0]


_shrink = jax.custom_vjp(_smaller)
_grow = jax.custom_vjp(_larger)
_shrink.defvjp(
    lambda large, kernel: (_smaller(large, kernel), (large, kernel)),
    lambda kept, small: (_larger(small, kept[1]), _kernel_gradient(kept[0], small)),
)
_grow.defvjp(
    lambda small, kernel: (_larger(small, kernel), (small, kernel)),
    lambda kept, large: (_smaller(large, kept[1]), _kernel_gradient(large, kept[0])),
)


def shrink(images: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    return _shrink(images, kernel) + bias


def grow(images: Tensor, kernel: Tensor, bias: Tensor, training: bool) -> Tensor:
    return _grow(images, kernel) + bias
