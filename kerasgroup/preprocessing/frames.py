"""Whole frames, of any size, as a model's observations. These run on NumPy or on TensorFlow."""

import dataclasses
from types import ModuleType
from typing import Any

import numpy as np

from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import pixels
from kerasgroup.preprocessing.pixels import Box, Size
from kerasgroup.preprocessing.scaling import (
    MOST_COLOUR_CHANNELS,
    Preprocessing,
    check_channels_last,
)


def suits_crop(size: Any, frame_size: Size) -> Any:
    """Whether pictures of that size have the proportions of those that a crop was given for."""
    mismatch = size[1] * frame_size[0] - size[0] * frame_size[1]
    return abs(mismatch) <= max(frame_size)


def crop_edges(size: Any, crop: Box, frame_size: Size) -> list[Any]:
    """Top, bottom, left and right of the same part of a picture, at any resolution."""
    x, y, width, height = crop
    edges = ((y, 0), (y + height, 0), (x, 1), (x + width, 1))
    return [(2 * at * size[i] + frame_size[i]) // (2 * frame_size[i]) for at, i in edges]


def cropped(image: np.ndarray, crop: Box, frame_size: Size | None) -> np.ndarray:
    size = (image.shape[0], image.shape[1])
    known = frame_size or size
    if not suits_crop(size, known):
        raise UsageError(
            f"a picture of {size[1]}x{size[0]} has other proportions than the "
            f"{known[1]}x{known[0]} that the crop is for. Give whole frames of the same camera."
        )
    top, bottom, left, right = crop_edges(size, crop, known)
    if bottom > size[0] or right > size[1] or top == bottom or left == right:
        raise UsageError(
            f"the crop {','.join(map(str, crop))} (X,Y,WIDTH,HEIGHT) does not lie within a picture "
            f"{size[1]} wide and {size[0]} high."
        )
    return image[top:bottom, left:right]


def widening(size: Any, model: Preprocessing, xp: ModuleType = np) -> Any:
    """For `pixels.resize`, of a whole picture of that height and width."""
    if model.crop or not model.padded_to:
        return xp.asarray(1.0, xp.float64)
    own = xp.asarray(size[1], xp.float64) / xp.asarray(size[0], xp.float64)
    # A video's pixels need not be square, and its frames as arrays don't say so.
    usual = model.frame_size or (0, 0)
    is_usual = (size[0] == usual[0]) & (size[1] == usual[1])
    return xp.where(is_usual, xp.asarray(1.0, xp.float64), own / model.padded_to)


def fitted(image: np.ndarray, model: Preprocessing) -> np.ndarray:
    """One whole picture, in the units of the model, at its size and with its channels."""
    factor = float(widening(image.shape, model))
    if model.crop:
        image = cropped(image, model.crop, model.frame_size)
    resized = pixels.resize(image, (model.shape[0], model.shape[1]), widening=factor)
    return pixels.with_channels(resized, model.shape[2])


def are_whole(batch_shape: tuple[int, ...], model: Preprocessing) -> bool:
    """True for a batch of pictures that a model trained on resized ones must resize too."""
    if model.proportions is None or model.fits(batch_shape):
        return False
    if len(batch_shape) == 3:
        # Otherwise it is one colour picture, without the axis of a batch.
        return batch_shape[2] > MOST_COLOUR_CHANNELS
    check_channels_last(batch_shape)
    return len(batch_shape) == 4 and (
        batch_shape[3] == model.shape[2] or {batch_shape[3], model.shape[2]} == {1, 3}
    )


def as_observations(images: np.ndarray, model: Preprocessing) -> np.ndarray:
    """A batch for which `are_whole` holds, checked and fitted."""
    own = dataclasses.replace(model, shape=(*images.shape[1:], 1)[:3])
    images = own.check(images)
    if not model.value_range and (images.dtype != np.uint8 or model.kind == "binary"):
        images = own.to_8_bits(images)
    if own.shape[:2] == model.shape[:2]:
        return pixels.with_channels(images, model.shape[2])
    return np.stack([fitted(image, model) for image in images])
