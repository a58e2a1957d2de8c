"""Bringing a decoded picture to a model's size and channels.

Each function runs on NumPy, or on TensorFlow's NumPy interface given as `xp`. All sums are of
whole numbers that floats hold exactly, so a SavedModel sees the very pixels that training saw.
"""

import re
from typing import Any

import numpy as np

from kerasgroup.errors import UsageError, check_integer

Size = tuple[int, int]

DEFAULT_SIZE = (64, 64)
MAX_SIDE = 1024
# Of a picture before resizing: a 100-megapixel photograph passes.
MAX_PIXELS = 2**27
_LUMA_PER_MILLE = (299, 587, 114)


def read_size(size: Any) -> Size:
    """(height, width) from one side, from two, or from text such as `48x64`."""
    if isinstance(size, str) and re.fullmatch(r"[0-9]+(x[0-9]+)?", size.lower()):
        size = [int(side) for side in size.lower().split("x")]
    sides = np.ravel(size).tolist()
    if len(sides) not in (1, 2):
        raise UsageError(f"image_size must be one side, or HEIGHTxWIDTH; got {size!r}.")
    for side in sides:
        check_integer("Each side of image_size", side, 4, MAX_SIDE)
    return sides[0], sides[-1]


def over_white(rgba: Any, xp: Any = np) -> Any:
    """uint8 RGBA as it looks on a white page."""
    ink, alpha = (xp.asarray(part, xp.int32) for part in (255 - rgba[..., :3], rgba[..., 3:]))
    return xp.asarray(255 - (ink * alpha + 127) // 255, xp.uint8)


def _sum_areas(lines: Any, new: int, dtype: Any, xp: Any) -> Any:
    """From (old, n) to (new, n). Each line counts by its overlap on an axis of length old · new."""
    # Neither `shape` nor `arange` works for a length that a graph doesn't know yet.
    old, ones = xp.size(lines[:, 0]), xp.ones_like(lines[:, 0], xp.int32)
    offsets = xp.cumsum(ones[: old // new + 2], dtype=xp.int32) - 1
    starts = xp.arange(new, dtype=xp.int32)[:, None] * old
    near = starts // new + offsets
    overlaps = xp.minimum(starts + old, (near + 1) * new) - xp.maximum(starts, near * new)
    taken = xp.asarray(xp.take(lines, near, axis=0, mode="clip"), dtype)
    return xp.matmul(xp.asarray(xp.maximum(overlaps, 0), dtype)[:, None], taken)[:, 0]


def resize(image: Any, size: Size, xp: Any = np) -> Any:
    """Stretches a uint8 (height, width, channels) image; each new pixel is its area's mean."""
    height, width, channels = xp.size(image[:, 0, 0]), xp.size(image[0, :, 0]), image.shape[2]
    rows = _sum_areas(xp.reshape(image, (height, -1)), size[0], xp.float32, xp)
    columns = xp.transpose(xp.reshape(rows, (size[0], -1, channels)), (1, 0, 2))
    sums = _sum_areas(xp.reshape(columns, (width, -1)), size[1], xp.float64, xp)
    means = xp.asarray(xp.floor(sums / xp.asarray(height * width, xp.float64) + 0.5), xp.uint8)
    return xp.transpose(xp.reshape(means, (size[1], size[0], channels)), (1, 0, 2))


def with_channels(images: Any, channels: int, xp: Any = np) -> Any:
    """uint8 images from grey to RGB, or from RGB to grey. Anything else is left as it is."""
    if (images.shape[-1], channels) == (1, 3):
        return xp.repeat(images, 3, axis=-1)
    if (images.shape[-1], channels) == (3, 1):
        weighted = xp.asarray(images, xp.int32) * xp.asarray(_LUMA_PER_MILLE, xp.int32)
        return xp.asarray((xp.sum(weighted, axis=-1, keepdims=True) + 500) // 1000, xp.uint8)
    return images
