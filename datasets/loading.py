"""From any value of `--data` to a source."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup import pixels
from kerasgroup.datasets import arrays, media, tables
from kerasgroup.datasets.benchmarks import BENCHMARKS, prepare
from kerasgroup.datasets.glide import Glide
from kerasgroup.datasets.rooms import Rooms
from kerasgroup.datasets.sources import ArraySource, RenderedSource, Source
from kerasgroup.datasets.sprites import Sprites
from kerasgroup.errors import UsageError

BUILT_IN = {source.name: source for source in (Rooms, Sprites)}
NAMES = (*BUILT_IN, *BENCHMARKS)


def _is_glide(name: str) -> bool:
    return name.lower().partition(":")[0] == "glide"


def is_name(data: Any) -> bool:
    """A name wins over a folder called the same, which is then written `./rooms`."""
    return isinstance(data, str) and (data.lower() in NAMES or _is_glide(data))


def holds_pictures(data: Any) -> bool:
    """True for image and video files, which are always resized, unlike arrays."""
    if not isinstance(data, str | os.PathLike) or is_name(data):
        return False
    path = Path(data).expanduser()
    return path.is_dir() or path.suffix.lower() in (*media.SUFFIXES, *tables.SUFFIXES)


def load(
    data: Any,
    factors: np.ndarray | None = None,
    factor_names: Sequence[str] | None = None,
    *,
    image_size: int | str | Sequence[int] | None = None,
) -> Source:
    """Opens data of any kind. A source is passed through.

    Args:
        data: a built-in or benchmark name; the path of a video, folder, CSV, `.npz`, `.npy` or
            HDF5 file; an array; `(first, second)`; a dict of arrays; or a `tf.data.Dataset`.
        factors, factor_names: the labels of an array; see `ArraySource`.
        image_size: a side, or (height, width). Files of pictures default to 64.
    """
    size = None if image_size is None else pixels.read_size(image_size)
    if factors is not None or factor_names is not None:
        if isinstance(data, str | os.PathLike | Source | Mapping):
            raise UsageError("`factors` and `factor_names` go with an array, not a name or file.")
        source: Source = ArraySource(data, factors, factor_names)
    elif holds_pictures(data):
        path = _existing(data)
        is_table = path.is_file() and path.suffix.lower() in tables.SUFFIXES
        read = media.read_table if is_table else media.read_frames
        return read(path, size or pixels.DEFAULT_SIZE)
    elif size and is_name(data):
        raise UsageError(f"image_size is for your own data; {data} is always 64 pixels.")
    else:
        source = _open(data)
    if size is None or size == source.image_size:
        return source
    if not isinstance(source, ArraySource):
        raise UsageError(f"{source.name} cannot be resized.")
    return arrays.resize(source, size)


def load_to_fit(data: Any, shape: Sequence[Any], resize_arrays: bool = False) -> Source:
    """Opens data for a model of that input shape, to which files of pictures are brought."""
    is_drawn = is_name(data) or isinstance(data, RenderedSource)
    is_resizable = holds_pictures(data) or (resize_arrays and not is_drawn)
    if not is_resizable or len(shape) != 3 or None in shape:
        return load(data)
    source = load(data, image_size=shape[:2])
    assert isinstance(source, ArraySource)
    return arrays.with_channels(source, shape[2])


def _existing(data: Any) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(data)))
    if not os.fspath(data) or not path.exists():
        raise UsageError(
            f"The data {os.fspath(data)!r} is neither a file nor a known name "
            f"(glide, {', '.join(NAMES)})."
        )
    return path


def _open(data: Any) -> Source:
    if isinstance(data, Source):
        return data
    if is_name(data):
        name = data.lower()
        if _is_glide(name):
            return Glide.named(name)
        return BUILT_IN[name]() if name in BUILT_IN else prepare(name)
    if isinstance(data, str | os.PathLike):
        path = _existing(data)
        if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
            raise UsageError(f'Save {path} as "CSV UTF-8" first.')
        if path.suffix.lower() not in arrays.SUFFIXES and not zipfile.is_zipfile(path):
            known = ", ".join([*arrays.SUFFIXES, *tables.SUFFIXES, *media.SUFFIXES])
            raise UsageError(f"{path} is of no kind that is read. Give a folder, or: {known}.")
        return arrays.read(path)
    if hasattr(data, "as_numpy_iterator"):
        return arrays.from_dataset(data)
    if isinstance(data, tuple) and len(data) == 2 and np.ndim(data[0]) > 1:
        data = {"first": data[0], "second": data[1]}
    return arrays.from_named(data if isinstance(data, Mapping) else {"images": data}, "The array")
