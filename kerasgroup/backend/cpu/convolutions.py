"""The quickest way, on each backend's CPU, to the same numbers.

`shrink` and `grow` are 4x4 convolutions of stride 2, plain and transposed, with "same" padding,
a bias and channels last. Each returns None where Keras's own is as quick.
"""

import functools
import importlib
from types import ModuleType

import keras

from kerasgroup import backend
from kerasgroup.backend import Tensor


@functools.cache
def _own() -> ModuleType | None:
    if backend.active.has_accelerator():
        return None
    return importlib.import_module(f"{__package__}.on_{keras.backend.backend()}")


def shrink(images: Tensor, kernel: Tensor, bias: Tensor) -> Tensor | None:
    own = _own()
    is_even = not any(side % 2 for side in images.shape[1:3])
    return own.shrink(images, kernel, bias) if own and is_even else None


def grow(images: Tensor, kernel: Tensor, bias: Tensor, training: bool) -> Tensor | None:
    return own.grow(images, kernel, bias, training) if (own := _own()) else None
