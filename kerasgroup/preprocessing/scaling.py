"""The one description of how an observation becomes a network's input."""

import dataclasses
import json
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from kerasgroup.errors import UsageError, introduced
from kerasgroup.preprocessing import value_range
from kerasgroup.preprocessing.pixels import Box, Size
from kerasgroup.preprocessing.value_range import Range

MAX_VALUES_PER_OBSERVATION = 1024 * 1024 * 4
MOST_COLOUR_CHANNELS = 4
WHITE = 255
VERSION = 3
_VALUES_PER_CHUNK = 1 << 23
# Past this many deviations from zero, float32 resolves a deviation into under 8,000 steps.
_FAR_FROM_ZERO = 1000
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """What a model's inputs look like; decided once, from its training data.

    Attributes:
        shape: (height, width, channels) for images, (features,) for vectors.
        kind: "image", "binary" (images of 0/1 or 0/255) or "vector".
        mean, scale: per-feature statistics that standardise vectors.
        needs_float64: for vectors, such as map coordinates, whose changes float32 would round away.
        value_range: the values that are black and white, for images that are neither 8-bit nor
            floats in 0..1.
        proportions: the width over the height of the pictures before resizing, if they were.
        background: the grey level behind transparent pictures.
        frame_size: the height and width of the usual picture in its file.
        crop: the region of such a picture that the model sees.
        columns: for vectors from a table, the title of each feature.
        version: a stored model of version 1 stretches pictures of other proportions, keeps a
            file's upper 8 bits whatever that loses, and if binary takes any 1 for white. Up to
            version 2, FFmpeg shrinks a video first, which gives slightly other pixels.
    """

    shape: tuple[int, ...]
    kind: Literal["image", "binary", "vector"] = "image"
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    needs_float64: bool = False
    value_range: Range | None = None
    proportions: float | None = None
    background: int = WHITE
    version: int = VERSION
    frame_size: Size | None = None
    crop: Box | None = None
    columns: tuple[str, ...] = ()

    @classmethod
    def from_data(cls, arrays: Sequence[np.ndarray]) -> "Preprocessing":
        """Checks and describes observations, a chunk at a time so that mapped files stay so."""
        shape = observation_shape(arrays[0].shape)
        check_channels_last(arrays[0].shape)
        if not all(len(array) for array in arrays):
            raise UsageError("There are no observations: the array is empty.")
        unscaled = cls(shape)

        def parts() -> Iterator[np.ndarray]:
            return (unscaled._numbers(chunk) for array in arrays for chunk in chunks(array))

        if len(shape) == 1:
            count = sum(map(len, arrays))
            mean = np.sum([part.sum(0, dtype=np.float64) for part in parts()], axis=0) / count
            variance = np.sum([((part - mean) ** 2).sum(0) for part in parts()], axis=0) / count
            # The rounding of a constant's mean would pass for a variance.
            first = arrays[0][0]
            varies = np.any([(part != first).any(axis=0) for part in parts()], axis=0)
            scale = np.where(varies & (variance > 0), np.sqrt(variance), 1.0)
            is_wide = not all(np.can_cast(array.dtype, np.float32) for array in arrays)
            is_far = bool((varies & (np.abs(mean) > _FAR_FROM_ZERO * scale)).any())
            statistics = tuple(mean.tolist()), tuple(scale.tolist())
            return cls(shape, "vector", *statistics, needs_float64=is_wide and is_far)
        binary = is_plain = True
        for part in parts():
            is_plain = is_plain and _is_plain(part)
            binary = binary and is_binary(part)
        if is_plain:
            return cls(shape, "binary" if binary else "image")
        share = unscaled.size * len(arrays)
        sample = [array[value_range.sampled_rows(len(array), share)] for array in arrays]
        images = np.concatenate(sample, dtype=float).reshape(-1, *shape)
        return cls(shape, value_range=value_range.estimate(images))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Preprocessing":
        fields: dict[str, Any] = {"version": 1}
        for name, value in config.items():
            fields[name] = tuple(value) if isinstance(value, list) else value
        if fields["version"] > VERSION:
            raise UsageError("A newer kerasgroup stored this model. Upgrade kerasgroup.")
        return cls(**fields)

    @classmethod
    def of_model_file(cls, path: Path) -> "Preprocessing":
        kinds = (OSError, KeyError, ValueError, zipfile.BadZipFile)
        with introduced(f"Cannot load the model {path}", *kinds), zipfile.ZipFile(path) as archive:
            return cls.from_config(
                json.loads(archive.read("config.json"))["config"]["preprocessing"]
            )

    @property
    def size(self) -> int:
        """The number of values in one observation."""
        return int(np.prod(self.shape))

    @property
    def original_proportions(self) -> float:
        """The width over the height of the pictures as they came, resized or not."""
        return self.proportions or self.shape[1] / self.shape[0]

    @property
    def padded_to(self) -> float | None:
        """The proportions that other pictures are padded to; None where they are stretched."""
        return None if self.version == 1 else self.original_proportions

    @property
    def dtype(self) -> str:
        """The type that holds an observation in its own units."""
        if self.kind == "vector":
            return "float64" if self.needs_float64 else "float32"
        return "float32" if self.value_range else "uint8"

    def get_config(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def fits(self, batch_shape: Sequence[int]) -> bool:
        return self.shape in (tuple(batch_shape[1:]), (*batch_shape[1:], 1))

    def check_shape(self, batch_shape: Sequence[int]) -> None:
        if not self.fits(batch_shape):
            raise UsageError(
                f"Expected a batch of shape (n, {', '.join(map(str, self.shape))}); "
                f"got {tuple(batch_shape)}."
            )

    def _numbers(self, observations: ArrayLike) -> np.ndarray:
        batch = np.asarray(observations)
        self.check_shape(batch.shape)
        if batch.dtype.kind not in "buif":
            raise UsageError(f"Observations must be numbers; got values of type {batch.dtype}.")
        # NaN fails this too.
        if batch.dtype.kind == "f" and not float(np.abs(batch).max(initial=0)) <= _LARGEST_FLOAT32:
            raise UsageError("The observations hold NaN or infinite values.")
        return batch.reshape(len(batch), *self.shape)

    def check(self, observations: ArrayLike) -> np.ndarray:
        """Returns a batch in this shape and in its own units, or says what is wrong with it."""
        batch = self._numbers(observations)
        if self.value_range and batch.dtype == np.uint8:
            return self.from_8_bits(batch.astype(np.float32))
        if self.dtype != "uint8":
            return batch.astype(self.dtype, copy=False)
        if not _is_plain(batch):
            raise UsageError(
                "As in this model's training data, float images must lie in 0..1 and integer "
                f"images in 0..255; got {batch.dtype} values from {batch.min():g} to "
                f"{batch.max():g}."
            )
        return batch.astype(np.float32 if batch.dtype.kind == "f" else np.uint8, copy=False)

    def from_8_bits(self, levels: Any) -> Any:
        """Levels in 0..255, as floats, in the units of `value_range`."""
        assert self.value_range is not None
        low, high = self.value_range
        if self.value_range not in value_range.CONVENTIONAL:
            raise UsageError(
                f"The model was trained on values from {low:g} to {high:g}, and 8-bit pictures "
                "don't say which of those they show. Give it data in the units of its training."
            )
        return levels * ((high - low) / WHITE) + low

    def for_device(self, batch: Any, ops: ModuleType = np) -> Any:
        """A checked batch in a type that every backend has.

        Float64 vectors become offsets from the mean, which a last axis of 1 marks for `apply`.
        """
        if not self.needs_float64:
            return batch
        return ops.array((batch - np.array(self.mean))[..., None], "float32")

    def is_centred(self, batch_shape: Sequence[int]) -> bool:
        return self.kind == "vector" and tuple(batch_shape[1:]) == (*self.shape, 1)

    def apply(self, batch: Any, ops: ModuleType, *, is_integer: bool) -> Any:
        """Scales a float32 batch, cast from integers if `is_integer`, with `ops` or NumPy."""
        is_centred = self.is_centred(batch.shape)
        batch = ops.reshape(batch, (-1, *self.shape))
        if self.kind == "vector":
            offsets = batch if is_centred else batch - ops.array(self.mean, "float32")
            return offsets / ops.array(self.scale, "float32")
        if self.value_range:
            low, high = self.value_range
            return ops.clip((batch - low) / (high - low), 0, 1)
        if not is_integer:
            return batch
        if self.kind != "binary":
            return batch / WHITE
        if self.version == 1:
            return ops.where(batch == 1, batch, batch / WHITE)
        # Picture by picture, so that a code never depends on the rest of its batch.
        is_mask = ops.max(batch, axis=(1, 2, 3), keepdims=True) <= 1
        return ops.where(is_mask, batch, batch / WHITE)

    def scaled(self, batch: np.ndarray) -> np.ndarray:
        """`apply` for a checked array."""
        floats = self.for_device(batch).astype(np.float32)
        return self.apply(floats, np, is_integer=batch.dtype == np.uint8)

    def to_8_bits(self, images: np.ndarray) -> np.ndarray:
        """Checked images as levels in 0..255."""
        return np.rint(WHITE * self.scaled(images)).astype(np.uint8)

    def restore(self, outputs: Any, ops: ModuleType = np) -> Any:
        """Undoes the standardising of vectors; images stay in 0..1."""
        if self.kind != "vector":
            return outputs
        scale, mean = (ops.array(each, self.dtype) for each in (self.scale, self.mean))
        return ops.array(outputs, self.dtype) * scale + mean


def _is_plain(images: np.ndarray) -> bool:
    """True for integers in 0..255 and floats in 0..1."""
    if images.dtype == np.uint8 or not images.size:
        return True
    return bool(images.min() >= 0 and images.max() <= (1 if images.dtype.kind == "f" else WHITE))


def observation_shape(batch_shape: Sequence[int]) -> tuple[int, ...]:
    """The shape of one observation in a batch, with a channel axis added to grey images."""
    if len(batch_shape) not in (2, 3, 4) or not all(batch_shape[1:]):
        raise UsageError(
            "Observations must be vectors (n, features) or images (n, height, width) or "
            f"(n, height, width, channels); got shape {tuple(batch_shape)}."
        )
    shape = (*batch_shape[1:], 1) if len(batch_shape) == 3 else tuple(batch_shape[1:])
    if np.prod(shape) > MAX_VALUES_PER_OBSERVATION:
        raise UsageError(
            f"An observation of shape {shape} is past the limit of "
            f"{MAX_VALUES_PER_OBSERVATION:,} values. Shrink the images first."
        )
    return shape


def check_channels_last(batch_shape: Sequence[int]) -> None:
    if len(batch_shape) == 4 and batch_shape[1] <= MOST_COLOUR_CHANNELS < min(batch_shape[2:]):
        raise UsageError(
            f"Images of shape {tuple(batch_shape)} look channels-first, or like clips of grey "
            "frames. Move channels last with images.transpose(0, 2, 3, 1), or give clips a "
            "channel axis with clips[..., None]."
        )


def is_binary(images: np.ndarray) -> bool:
    return bool(((images == 0) | (images == 1) | (images == WHITE)).all())


def chunks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Consecutive slices of rows, each of a few million values."""
    rows = max(1, _VALUES_PER_CHUNK // max(1, int(np.prod(array.shape[1:]))))
    return (array[start : start + rows] for start in range(0, len(array), rows))
