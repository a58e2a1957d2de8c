"""The one description of how an observation becomes a network's input."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from kerasgroup.errors import UsageError

MAX_VALUES_PER_OBSERVATION = 1024 * 1024 * 4
_VALUES_PER_CHUNK = 1 << 23


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """What a model's inputs look like; decided once, from its training data.

    Attributes:
        shape: (height, width, channels) for images, (features,) for vectors.
        kind: "image", "binary" (images of 0/1 or 0/255) or "vector".
        mean, scale: per-feature statistics that standardise vectors.
    """

    shape: tuple[int, ...]
    kind: Literal["image", "binary", "vector"] = "image"
    mean: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()

    @classmethod
    def from_data(cls, arrays: Sequence[np.ndarray]) -> "Preprocessing":
        """Checks and describes observations, a chunk at a time so that mapped files stay so."""
        shape = observation_shape(arrays[0].shape)
        if not all(len(array) for array in arrays):
            raise UsageError("There are no observations: the array is empty.")
        unscaled = cls(shape, "vector" if len(shape) == 1 else "image")

        def checked() -> Iterator[np.ndarray]:
            return (unscaled.check(chunk) for array in arrays for chunk in chunks(array))

        if unscaled.kind == "image":
            binary = True
            for chunk in checked():
                binary = binary and is_binary(chunk)
            return cls(shape, "binary" if binary else "image")
        count = sum(map(len, arrays))
        mean = np.sum([chunk.sum(0, dtype=np.float64) for chunk in checked()], axis=0) / count
        variance = np.sum([((chunk - mean) ** 2).sum(0) for chunk in checked()], axis=0) / count
        scale = np.where(variance > 0, np.sqrt(variance), 1.0)
        return cls(shape, "vector", tuple(mean.tolist()), tuple(scale.tolist()))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Preprocessing":
        return cls(
            tuple(config["shape"]), config["kind"], tuple(config["mean"]), tuple(config["scale"])
        )

    @property
    def size(self) -> int:
        """The number of values in one observation."""
        return int(np.prod(self.shape))

    def get_config(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def check_shape(self, batch_shape: Sequence[int]) -> None:
        if tuple(batch_shape[1:]) != self.shape and (*batch_shape[1:], 1) != self.shape:
            raise UsageError(
                f"Expected a batch of shape (n, {', '.join(map(str, self.shape))}); "
                f"got {tuple(batch_shape)}."
            )

    def check(self, observations: Any) -> np.ndarray:
        """Returns a batch as uint8 or float32 in this shape, or says what is wrong with it."""
        batch = np.asarray(observations)
        self.check_shape(batch.shape)
        batch = batch.reshape(len(batch), *self.shape)
        if batch.dtype.kind not in "buif":
            raise UsageError(f"Observations must be numbers; got values of type {batch.dtype}.")
        if self.kind == "vector" or batch.dtype.kind == "f":
            batch = batch.astype(np.float32, copy=False)
            if not np.isfinite(batch).all():
                raise UsageError("The observations hold NaN or infinite values.")
        if self.kind == "vector" or batch.dtype == np.uint8:
            return batch
        is_float = batch.dtype.kind == "f"
        if batch.size and not 0 <= batch.min() <= batch.max() <= (1 if is_float else 255):
            raise UsageError(
                f"Float images must lie in 0..1 and integer images in 0..255; got "
                f"{batch.dtype} values from {batch.min():g} to {batch.max():g}."
            )
        return batch if is_float else batch.astype(np.uint8)

    def apply(self, batch: Any, ops: Any, *, is_integer: bool) -> Any:
        """Scales a float32 batch, cast from integers if `is_integer`, with `ops` or NumPy."""
        batch = ops.reshape(batch, (-1, *self.shape))
        if self.kind == "vector":
            mean, scale = ops.array(self.mean, "float32"), ops.array(self.scale, "float32")
            return (batch - mean) / scale
        if not is_integer:
            return batch
        if self.kind == "binary":
            # Pixel by pixel, so that an image's code never depends on the rest of its batch.
            return ops.where(batch == 1, batch, batch / 255)
        return batch / 255

    def scaled(self, batch: np.ndarray) -> np.ndarray:
        """`apply` for a checked array."""
        return self.apply(batch.astype(np.float32), np, is_integer=batch.dtype == np.uint8)

    def restore(self, outputs: Any, ops: Any = np) -> Any:
        """Undoes the standardising of vectors; images stay in 0..1."""
        if self.kind != "vector":
            return outputs
        return outputs * ops.array(self.scale, "float32") + ops.array(self.mean, "float32")


def observation_shape(batch_shape: Sequence[int]) -> tuple[int, ...]:
    """The shape of one observation in a batch, with a channel axis added to grey images."""
    if len(batch_shape) not in (2, 3, 4) or not all(batch_shape[1:]):
        raise UsageError(
            "Observations must be vectors (n, features) or images (n, height, width) or "
            f"(n, height, width, channels); got shape {tuple(batch_shape)}."
        )
    shape = (*batch_shape[1:], 1) if len(batch_shape) == 3 else tuple(batch_shape[1:])
    if len(shape) == 3 and shape[0] in (1, 3) and min(shape[1:]) > 4:
        raise UsageError(
            f"Images of shape {tuple(batch_shape)} look channels-first. Move the channels last: "
            "images.transpose(0, 2, 3, 1). For one colour image, pass image[None]."
        )
    if np.prod(shape) > MAX_VALUES_PER_OBSERVATION:
        raise UsageError(
            f"An observation of shape {shape} is past the limit of "
            f"{MAX_VALUES_PER_OBSERVATION:,} values. Shrink the images first."
        )
    return shape


def is_binary(images: np.ndarray) -> bool:
    return bool(((images == 0) | (images == 1) | (images == 255)).all())


def chunks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Consecutive slices of rows, each of a few million values."""
    rows = max(1, _VALUES_PER_CHUNK // max(1, int(np.prod(array.shape[1:]))))
    return (array[start : start + rows] for start in range(0, len(array), rows))
