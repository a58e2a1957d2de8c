"""Sources from NumPy and HDF5 files and from a `tf.data.Dataset`; and resizing arrays."""

import collections
import dataclasses
import difflib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kerasgroup.datasets import stores
from kerasgroup.datasets.readers import hdf5, layouts, npz, ordering, trials
from kerasgroup.datasets.sources import ArraySource
from kerasgroup.errors import UsageError, introduced
from kerasgroup.preprocessing import frames, pixels, value_range
from kerasgroup.preprocessing.scaling import Preprocessing

SUFFIXES = (".npz", ".npy", *hdf5.SUFFIXES)
# Floats in 0..1 that span less than this would lose too much as 8 bits.
_DIM = 0.25


def _read_npy(path: Path) -> np.ndarray:
    with introduced("Cannot read it as an .npy file of numbers", ValueError, EOFError):
        return np.lib.format.open_memmap(path, "r")


def _read_npz(path: Path) -> dict[str, Any]:
    headers = npz.headers(path)
    # NumPy calls two unnamed arrays arr_0 and arr_1, and those may be anything.
    if trials.are_numbered(headers) and list(headers) != ["arr_0", "arr_1"]:
        parts = npz.each(path, ordering.of(list(headers)).names)
        return {layouts.UNNAMED: trials.joined(parts, [dtype for _, dtype in headers.values()])}
    outlines = {name: np.broadcast_to(0, shape) for name, (shape, _) in headers.items()}
    has_known = headers.keys() & set(layouts.KEYS)
    return outlines | (npz.read_arrays(path, layouts.KEYS) if has_known else {})


def read(path: Path, model: Preprocessing | None) -> ArraySource:
    try:
        if path.suffix.lower() == ".npy":
            arrays = {layouts.UNNAMED: _read_npy(path)}
        else:
            arrays = (hdf5.read_arrays if path.suffix.lower() in hdf5.SUFFIXES else _read_npz)(path)
        return layouts.source(arrays, os.path.abspath(path), model)
    except UsageError as error:
        is_named = str(path) in str(error)
        raise UsageError(str(error) if is_named else f"{path}: {error}") from error


def _name_parts(element: Any) -> dict[str, Any]:
    if isinstance(element, Mapping):
        return {key: element[key] for key in layouts.KEYS if key in element}
    if not isinstance(element, tuple):
        return {layouts.UNNAMED: element}
    if len(element) == 2 and element[0].shape == element[1].shape:
        return dict(zip(("first", "second"), element, strict=True))
    return dict(zip((layouts.UNNAMED, "factors"), element, strict=False))


def _unused_features(specs: Any) -> dict[str, Any]:
    """Stand-ins for them. Published datasets have many, so only a likely slip is refused."""
    others = [key for key in specs if key not in layouts.KEYS] if isinstance(specs, Mapping) else []
    slips = (key for key in others if difflib.get_close_matches(key.lower(), ["clips", "factors"]))
    return dict.fromkeys(others, 0) | dict.fromkeys(slips, (0, 0))


def from_dataset(dataset: Any, model: Preprocessing | None) -> ArraySource:
    """Reads a finite `tf.data.Dataset` once."""
    import tensorflow as tf

    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise UsageError("This dataset never ends. Use dataset.take(n), or pass it to model.fit.")
    specs = _name_parts(dataset.element_spec)
    keys = [key for key in (layouts.UNNAMED, *layouts.OBSERVATIONS) if key in specs]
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
                yield from layouts.interleaved(parts["first"], parts["second"])
            else:
                yield parts[keys[0]]

    try:
        arrays = {"pairs" if keys[0] == "first" else keys[0]: stores.spool(blocks())}
    except tf.errors.InvalidArgumentError as error:
        raise UsageError(f"Cannot read the dataset: {error.message}") from error
    arrays |= {key: np.concatenate(parts) for key, parts in labels.items()}
    return layouts.source(arrays | _unused_features(dataset.element_spec), "The dataset", model)


def _of_resized(source: ArraySource, size: pixels.Size) -> Preprocessing:
    """The source's own scaling at another size, at which a mask has grey edges."""
    own = source.preprocessing
    channels = own.shape[2]
    levels = own.value_range
    sample = source.observations(value_range.sampled_rows(len(source), own.size))
    if levels is None and sample.dtype.kind == "f" and 0 < np.ptp(sample) < _DIM:
        levels = value_range.estimate(sample)
    proportions = own.original_proportions
    return Preprocessing((*size, channels), value_range=levels, proportions=proportions)


def _fitted(source: ArraySource, target: Preprocessing) -> np.ndarray:
    """The images in the size, channels and units of `target`."""
    own = source.preprocessing
    proportions = own.original_proportions
    widening = 1 if target.crop else proportions / (target.padded_to or proportions)
    in_target_units = dataclasses.replace(target, shape=own.shape)

    def fit(image: np.ndarray) -> np.ndarray:
        if not source.image_size and own.shape[:2] != target.shape[:2]:
            return frames.fitted(image, target)
        resized = pixels.resize(image, (target.shape[0], target.shape[1]), widening=widening)
        return pixels.with_channels(resized, target.shape[2])

    def blocks() -> Iterator[np.ndarray]:
        parts = min(len(source), len(source) * max(own.size, target.size) // 2**22 + 1)
        for rows in np.array_split(np.arange(len(source)), parts):
            images = in_target_units.check(source.observations(rows))
            if not target.value_range:
                images = own.to_8_bits(images)
            yield np.stack(list(map(fit, images)))

    with threadpool_limits(1):
        return stores.spool(blocks())


def resize(source: ArraySource, size: pixels.Size) -> ArraySource:
    if source.preprocessing.kind == "vector":
        raise UsageError(f"image_size means nothing for {source.name}, which holds vectors.")
    target = _of_resized(source, size)
    images = _fitted(source, target)
    if not target.value_range:
        target = dataclasses.replace(target, kind=Preprocessing.from_data([images]).kind)
    resized = source.with_observations(images, target)
    resized.image_size = size
    return resized


def fit_to(source: ArraySource, model: Preprocessing) -> ArraySource:
    """The images at a model's size, and grey as RGB or RGB as grey."""
    own = source.preprocessing.shape
    if len(own) != 3 or (own == model.shape and source.image_size):
        return source
    if own[2] != model.shape[2] and {own[2], model.shape[2]} != {1, 3}:
        raise UsageError(
            f"{source.name} has {own[2]} channels, and the model takes {model.shape[2]}."
        )
    with introduced(f"Cannot use {source.name}"):
        fitted = source.with_observations(_fitted(source, model), model)
    fitted.image_size = (model.shape[0], model.shape[1])
    return fitted
