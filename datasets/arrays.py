"""Sources from arrays: given in Python, in a `tf.data.Dataset`, or in NumPy and HDF5 files."""

import collections
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kerasgroup import pixels
from kerasgroup.datasets import hdf5, npz, stores
from kerasgroup.datasets.sources import ArraySource
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import chunks

SUFFIXES = (".npz", ".npy", *hdf5.SUFFIXES)
_SINGLES = ("images", "vectors", "frames", "sequence", "image")
_OBSERVATIONS = (*_SINGLES, "pairs", "first", "second")
_KEYS = (*_OBSERVATIONS, "factors", "labels", "factor_names", "clips")


def _interleaved(first: np.ndarray, second: np.ndarray) -> Iterator[np.ndarray]:
    if first.shape != second.shape or not first.ndim:
        raise UsageError(f"`first` has shape {first.shape} and `second` {second.shape}.")
    if (first.dtype.kind == "f") != (second.dtype.kind == "f") and first.ndim > 2:
        raise UsageError(f"`first` holds {first.dtype} and `second` {second.dtype}.")
    for halves in zip(chunks(first), chunks(second), strict=True):
        yield np.stack(halves, axis=1)


def from_named(arrays: Mapping[str, Any], name: str) -> ArraySource:
    """Labelled observations, ready pairs, or a sequence, as the names of the arrays say."""
    arrays = {key: np.asarray(array) for key, array in arrays.items() if array is not None}
    if "first" in arrays and "second" in arrays:
        arrays["pairs"] = stores.spool(_interleaved(arrays["first"], arrays["second"]))
    key = next((key for key in (*_SINGLES, "pairs") if key in arrays), None)
    if key is None:
        raise UsageError(
            "Expected an array named `images`, `vectors`, `frames` or `pairs`, or two named "
            f"`first` and `second`; got {', '.join(arrays) or 'none'}."
        )
    observations, clips = arrays[key], arrays.get("clips")
    factors = arrays.get("factors")
    if factors is None and np.ndim(arrays.get("labels", 0)) == 2:
        factors = arrays["labels"]
    # No picture is two pixels high.
    is_paired = observations.ndim > 2 and observations.shape[1] == 2 and factors is None
    if key == "pairs" and observations.shape[1:2] != (2,):
        raise UsageError(f"`pairs` must have shape (pairs, 2, ...); got {observations.shape}.")
    if key == "pairs" or is_paired:
        rows = observations.reshape(-1, *observations.shape[2:])
        return ArraySource(rows, name=name, listed=np.arange(len(rows)).reshape(-1, 2))
    if observations.ndim == 5:
        clips = np.repeat(np.arange(len(observations)), observations.shape[1])
        observations = observations.reshape(-1, *observations.shape[2:])
    if clips is None and key in ("frames", "sequence"):
        clips = np.zeros(observations.shape[:1], int)
    names = arrays["factor_names"].tolist() if "factor_names" in arrays else None
    return ArraySource(observations, factors, names, name, clips=clips)


def _read_npy(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise UsageError(f"Cannot read {path} as an .npy file of numbers: {error}") from error


def read(path: Path) -> ArraySource:
    if path.suffix.lower() == ".npy":
        arrays = {"images": _read_npy(path)}
    elif path.suffix.lower() in hdf5.SUFFIXES:
        arrays = hdf5.read_arrays(path, _KEYS, cached=_OBSERVATIONS)
    else:
        arrays = npz.read_arrays(path, _KEYS)
    try:
        return from_named(arrays, os.path.abspath(path))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def _name_parts(element: Any) -> dict[str, Any]:
    if isinstance(element, Mapping):
        return {key: element[key] for key in _KEYS if key in element}
    if not isinstance(element, tuple):
        return {"images": element}
    if len(element) == 2 and element[0].shape == element[1].shape:
        return dict(zip(("first", "second"), element, strict=True))
    return dict(zip(("images", "factors"), element, strict=False))


def from_dataset(dataset: Any) -> ArraySource:
    """Reads a finite `tf.data.Dataset` once."""
    import tensorflow as tf

    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise UsageError("This dataset never ends. Use dataset.take(n), or pass it to model.fit.")
    specs = _name_parts(dataset.element_spec)
    keys = [key for key in _OBSERVATIONS if key in specs]
    if not keys:
        raise UsageError(f"Found no observations in elements of {dataset.element_spec}.")
    shape = specs[keys[0]].shape
    is_batched = shape.rank == 4 or (shape.rank and shape[0] is None and None not in shape[1:])
    labels = collections.defaultdict(list)

    def blocks() -> Iterator[np.ndarray]:
        for element in (dataset if is_batched else dataset.batch(64)).as_numpy_iterator():
            parts = _name_parts(element)
            for key in parts.keys() - keys:
                labels[key].append(parts[key])
            if keys[:2] == ["first", "second"]:
                yield from _interleaved(parts["first"], parts["second"])
            else:
                yield parts[keys[0]]

    try:
        arrays = {"pairs" if keys[0] == "first" else keys[0]: stores.spool(blocks())}
    except tf.errors.InvalidArgumentError as error:
        raise UsageError(f"Cannot read the dataset: {error.message}") from error
    return from_named(arrays | {k: np.concatenate(v) for k, v in labels.items()}, "The dataset")


def _changed(source: ArraySource, change: Callable[[np.ndarray], np.ndarray]) -> ArraySource:
    """The source with `change` applied to each of its images, as uint8."""

    def blocks() -> Iterator[np.ndarray]:
        parts = min(len(source), len(source) * source.preprocessing.size // 2**22 + 1)
        for rows in np.array_split(np.arange(len(source)), parts):
            scaled = source.preprocessing.scaled(source.observations(rows))
            yield np.stack(list(map(change, np.rint(255 * scaled).astype(np.uint8))))

    with threadpool_limits(1):
        return source.with_observations(stores.spool(blocks()))


def resize(source: ArraySource, size: pixels.Size) -> ArraySource:
    if source.preprocessing.kind == "vector":
        raise UsageError(f"image_size means nothing for {source.name}, which holds vectors.")
    resized = _changed(source, lambda image: pixels.resize(image, size))
    resized.image_size = size
    return resized


def with_channels(source: ArraySource, channels: int) -> ArraySource:
    """Grey images as RGB, or RGB as grey."""
    if {source.preprocessing.shape[-1], channels} != {1, 3}:
        return source
    return _changed(source, lambda image: pixels.with_channels(image, channels))
