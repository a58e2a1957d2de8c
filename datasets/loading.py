"""From any value of `--data` to a source."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.datasets.benchmarks import BENCHMARKS, prepare
from kerasgroup.datasets.readers import arrays, csv_rows, layouts, media
from kerasgroup.datasets.sources import ArraySource, Source
from kerasgroup.datasets.synthetic.glide import Glide
from kerasgroup.datasets.synthetic.rooms import Rooms
from kerasgroup.datasets.synthetic.sprites import Sprites
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing, pixels, value_range
from kerasgroup.preprocessing.pixels import SizeLike

BUILT_IN = {source.name: source for source in (Rooms, Sprites)}
NAMES = (*BUILT_IN, *BENCHMARKS)
_NOTED_OUTSIDE = 0.05
_REFUSED_OUTSIDE = 0.9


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
    return path.is_dir() or path.suffix.lower() in (*media.SUFFIXES, *csv_rows.SUFFIXES)


def load(
    data: Any,
    factors: np.ndarray | None = None,
    factor_names: Sequence[str] | None = None,
    *,
    image_size: SizeLike | None = None,
) -> Source:
    """Opens data of any kind. A source is passed through.

    Args:
        data: a built-in or benchmark name; the path of a video, folder, CSV, `.npz`, `.npy` or
            HDF5 file; an array; a list of trials; `(first, second)`; a dict of arrays; or a
            `tf.data.Dataset`.
        factors, factor_names: the labels of an array; see `ArraySource`.
        image_size: a side, or (height, width). Files of pictures default to 64.
    """
    size = None if image_size is None else pixels.read_size(image_size)
    if factors is not None or factor_names is not None:
        if isinstance(data, str | os.PathLike | Source | Mapping):
            raise UsageError("`factors` and `factor_names` go with an array, not a name or file.")
        data = _named(data) | {"factors": factors, "factor_names": factor_names}
    if holds_pictures(data):
        return _pictures(data, size or pixels.DEFAULT_SIZE, None)
    if size and is_name(data):
        raise UsageError(f"image_size is for your own data; {data} is always 64 pixels.")
    source = _open(data, None)
    if size is None or size == source.image_size:
        return source
    if not isinstance(source, ArraySource):
        raise UsageError(f"{source.name} cannot be resized.")
    return arrays.resize(source, size)


def load_to_fit(data: Any, model: Preprocessing, resize_arrays: bool = False) -> Source:
    """Opens data as a model with that preprocessing read its own."""
    takes_images = model.kind != "vector"
    if takes_images and holds_pictures(data):
        source: Source = _pictures(data, (model.shape[0], model.shape[1]), model)
    else:
        source = load(data) if holds_pictures(data) else _open(data, model)
    may_change = holds_pictures(data) or (resize_arrays and not is_name(data))
    if takes_images and may_change and isinstance(source, ArraySource):
        source = arrays.fit_to(source, model)
    if model.value_range:
        _check_within_range(source, model)
    return source


def _check_within_range(source: Source, model: Preprocessing) -> None:
    assert model.value_range is not None
    low, high = model.value_range
    sample = model.check(source.observations(value_range.sampled_rows(len(source), model.size)))
    share = np.mean((sample < low) | (sample > high))
    found = f"{share:.0%} of the values of {source.name} lie outside {low:g} to {high:g}"
    if share > _REFUSED_OUTSIDE:
        raise UsageError(f"{found}, which the model was trained on. Are their units the same?")
    if share > _NOTED_OUTSIDE:
        source.notes = [*source.notes, f"{found}, and look black or white to the model."]


def _pictures(data: Any, size: pixels.Size, model: Preprocessing | None) -> ArraySource:
    path = _existing(data)
    is_table = path.is_file() and path.suffix.lower() in csv_rows.SUFFIXES
    return (media.read_table if is_table else media.read_frames)(path, size, model)


def _named(data: Any) -> dict[str, Any]:
    if isinstance(data, tuple) and len(data) == 2 and np.ndim(data[0]) > 1:
        return {"first": data[0], "second": data[1]}
    return dict(data) if isinstance(data, Mapping) else {layouts.UNNAMED: data}


def _existing(data: Any) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(data)))
    if not os.fspath(data) or not path.exists():
        raise UsageError(
            f"The data {os.fspath(data)!r} is neither a file nor a known name "
            f"(glide, {', '.join(NAMES)})."
        )
    return path


def _open(data: Any, model: Preprocessing | None) -> Source:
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
            known = ", ".join([*arrays.SUFFIXES, *csv_rows.SUFFIXES, *media.SUFFIXES])
            raise UsageError(f"{path} is of no kind that is read. Give a folder, or: {known}.")
        return arrays.read(path, model)
    if hasattr(data, "as_numpy_iterator"):
        return arrays.from_dataset(data, model)
    return layouts.source(_named(data), "The array", model)
