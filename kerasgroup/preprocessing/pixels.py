"""Bringing a decoded picture to a model's size and channels.

Each function runs on NumPy, or on TensorFlow's NumPy interface given as `xp`. Sums of whole
numbers are exact, so a SavedModel sees the very pixels that training saw. A picture is uint8, or
else deep: its values keep their own units, and come out as float32.
"""

import functools
import re
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from kerasgroup.errors import UsageError, check_integer

Size = tuple[int, int]
# x, y, width and height, in pixels from the top left.
Box = tuple[int, int, int, int]
# One side, two, or text such as `48x64`.
SizeLike = int | str | Sequence[int]

DEFAULT_SIZE = (64, 64)
MAX_SIDE = 1024
# Of a picture before resizing: a 100-megapixel photograph passes.
MAX_PIXELS = 2**27
# For EXIF orientations 1 to 8: whether to transpose, then to flip rows, then to flip columns.
TURNS = ((0, 0, 0), (0, 0, 1), (0, 1, 1), (0, 1, 0), (1, 0, 0), (1, 0, 1), (1, 1, 1), (1, 1, 0))
_LUMA_PER_MILLE = (299, 587, 114)


def read_size(size: SizeLike) -> Size:
    """(height, width)."""
    if isinstance(size, str) and re.fullmatch(r"[0-9]+(x[0-9]+)?", size.lower()):
        size = [int(side) for side in size.lower().split("x")]
    sides = np.ravel(size).tolist()
    if len(sides) not in (1, 2):
        raise UsageError(f"image_size must be one side, or HEIGHTxWIDTH; got {size!r}.")
    for side in sides:
        check_integer("Each side of image_size", side, 4, MAX_SIDE)
    return sides[0], sides[-1]


def turned(image: np.ndarray, turn: tuple[int, int, int]) -> np.ndarray:
    """`turn` is one of `TURNS`."""
    transposes, flips_rows, flips_columns = turn
    image = image.swapaxes(0, 1) if transposes else image
    return image[:: -1 if flips_rows else 1, :: -1 if flips_columns else 1]


def _like(values: Any, image: Any, xp: ModuleType) -> Any:
    if image.dtype == xp.uint8:
        return xp.asarray(xp.floor(values + 0.5), xp.uint8)
    return xp.asarray(values, xp.float32)


def over(background: int, image: Any, opaque: float = 255, xp: ModuleType = np) -> Any:
    """An image whose last channel is alpha, as it looks on a page of that 8-bit grey.

    Args:
        opaque: the largest value of alpha, which is also white.
    """
    colour, alpha = (xp.asarray(part, xp.float32) for part in (image[..., :-1], image[..., -1:]))
    page = background * opaque / 255
    return _like((colour - page) * (alpha / opaque) + page, image, xp)


def _overlaps(old: Any, side: int, new: Any, dtype: Any, xp: ModuleType) -> tuple[Any, Any]:
    """For each of `side` lines, the old ones near it, and their overlap on an axis of old · new.

    The `new` lines lie in the middle, and the outer two are repeated beyond them.
    """
    # Neither `shape` nor `arange` works for a length that a graph doesn't know yet.
    offsets = xp.cumsum(xp.ones([old // new + 2], xp.int32), dtype=xp.int32) - 1
    places = xp.arange(side, dtype=xp.int32) - (side - new) // 2
    starts = xp.minimum(xp.maximum(places, 0), new - 1)[:, None] * old
    near = starts // new + offsets
    overlaps = xp.minimum(starts + old, (near + 1) * new) - xp.maximum(starts, near * new)
    return near, xp.asarray(xp.maximum(overlaps, 0), dtype)[:, None]


@functools.lru_cache(64)
def _known_overlaps(*arguments: Any) -> tuple[np.ndarray, np.ndarray]:
    """Without the lines that are too far for all. Every frame of a video has the same."""
    near, overlaps = _overlaps(*arguments)
    is_used = overlaps.any(axis=(0, 1))
    return near[:, is_used], np.ascontiguousarray(overlaps[..., is_used])


def _sum_areas(lines: Any, side: int, new: Any, dtype: Any, xp: ModuleType) -> Any:
    """From (old, n) to (side, n)."""
    find = _known_overlaps if xp is np else _overlaps
    near, overlaps = find(xp.size(lines[:, 0]), side, new, dtype, xp)
    return xp.matmul(overlaps, xp.asarray(xp.take(lines, near, axis=0, mode="clip"), dtype))[:, 0]


def _stretched(image: Any, size: Size, inner: Any, xp: ModuleType) -> Any:
    height = xp.size(image[:, 0, 0])
    width = xp.size(image[0, :, 0])
    channels = image.shape[2] or xp.size(image[0, 0])
    exact = xp.float32 if image.dtype == xp.uint8 else xp.float64
    rows = _sum_areas(xp.reshape(image, (height, -1)), size[0], inner[0], exact, xp)
    # Channels come before rows, since a matrix is far quicker to transpose than pixels are.
    columns = xp.reshape(xp.transpose(rows), (width, -1))
    sums = _sum_areas(columns, size[1], inner[1], xp.float64, xp)
    means = _like(sums / xp.asarray(height * width, xp.float64), image, xp)
    return xp.transpose(xp.reshape(means, (size[1], channels, size[0])), (2, 0, 1))


def _with_plain_margins(image: Any, size: Size, inner: Any, xp: ModuleType) -> Any:
    """The median of the picture's border fills the margins, as its likeliest background."""
    border = xp.concatenate([image[0], image[-1], image[:, 0], image[:, -1]], axis=0)
    median = xp.sort(xp.asarray(border, xp.float32), axis=0)[sum(size)]
    inside = []
    for side, new in zip(size, inner, strict=True):
        places = xp.arange(side, dtype=xp.int32) - (side - new) // 2
        inside.append((places >= 0) & (places < new))
    is_picture = (inside[0][:, None] & inside[1])[..., None]
    return xp.where(is_picture, image, xp.asarray(median, image.dtype))


def resize(image: Any, size: Size, xp: ModuleType = np, widening: Any = 1.0) -> Any:
    """Brings a (height, width, channels) image to `size`; each new pixel is its area's mean.

    Args:
        widening: the image's proportions over those that fill `size`. Unless it is 1, the image
            gets margins, so that a circle is stretched as it is in the others.
    """
    if xp is np and widening == 1:
        is_done = image.shape[:2] == tuple(size) and image.dtype == np.uint8
        return image if is_done else _stretched(image, size, size, xp)
    shares = xp.minimum(xp.stack([1 / widening, widening]), 1)
    lengths = xp.maximum(xp.floor(shares * xp.asarray(size, xp.float64) + 0.5), 1)
    inner = [xp.asarray(lengths, xp.int32)[axis] for axis in range(2)]
    return _with_plain_margins(_stretched(image, size, inner, xp), size, inner, xp)


def with_channels(images: Any, channels: int, xp: ModuleType = np) -> Any:
    """Images from grey to RGB, or from RGB to grey. Anything else is left as it is."""
    if (images.shape[-1], channels) == (1, 3):
        return xp.repeat(images, 3, axis=-1)
    if (images.shape[-1], channels) == (3, 1):
        weighted = xp.asarray(images, xp.float64) * xp.asarray(_LUMA_PER_MILLE, xp.float64)
        return _like(xp.sum(weighted, axis=-1, keepdims=True) / 1000, images, xp)
    return images
