"""From any value of `--data` to a source."""

import dataclasses
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from kerasgroup.datasets.benchmarks import BENCHMARKS, prepare
from kerasgroup.datasets.excerpt import OF_PICTURES, OF_TABLES, OF_VIDEOS, WHOLE, Excerpt
from kerasgroup.datasets.readers import arrays, csv_rows, decoding, layouts, media, tables
from kerasgroup.datasets.readers.framing import Framing
from kerasgroup.datasets.sources import ArraySource, Source
from kerasgroup.datasets.synthetic.glide import Glide
from kerasgroup.datasets.synthetic.rooms import Rooms
from kerasgroup.datasets.synthetic.sprites import Sprites
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing, pixels, value_range
from kerasgroup.preprocessing.pixels import SizeLike

# Whatever `load` takes.
DataLike: TypeAlias = Any
BUILT_IN = {source.name: source for source in (Rooms, Sprites)}
NAMES = (*BUILT_IN, *BENCHMARKS)
_NOTED_OUTSIDE = 0.05
_REFUSED_OUTSIDE = 0.9


def _is_glide(name: str) -> bool:
    return name.lower().partition(":")[0] == "glide"


def is_name(data: DataLike) -> bool:
    """A name wins over a folder called the same, which is then written `./rooms`."""
    return isinstance(data, str) and (data.lower() in NAMES or _is_glide(data))


def _path_of(data: DataLike) -> Path | None:
    return _existing(data) if isinstance(data, str | os.PathLike) and not is_name(data) else None


def _tables(path: Path) -> list[Path]:
    """The tables of numbers that are the data: one, or those of a folder without pictures."""
    if not path.is_dir():
        is_table = path.suffix.lower() in csv_rows.SUFFIXES
        return [path] if is_table and not tables.lists_images(path) else []
    found = []
    for file in media.files_in(path):
        if file.suffix.lower() in media.SUFFIXES:
            return []
        is_ours = (
            file.name in ("signals.csv", "events.csv") and file.with_name(".signals.json").exists()
        )
        found += [file] * (file.suffix.lower() in csv_rows.SUFFIXES and not is_ours)
    # Beside CSV files, a text file is likelier to be a note on them.
    return [file for file in found if file.suffix.lower() != ".txt"] or found


def holds_pictures(data: DataLike) -> bool:
    """True for image and video files, which are always resized, unlike arrays."""
    if (path := _path_of(data)) is None or _tables(path):
        return False
    return path.is_dir() or path.suffix.lower() in (*media.SUFFIXES, *csv_rows.SUFFIXES)


def load(
    data: DataLike,
    factors: np.ndarray | None = None,
    factor_names: Sequence[str] | None = None,
    *,
    image_size: SizeLike | None = None,
    crop: str | Sequence[int] | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    fps: float | None = None,
    columns: str | Sequence[str] | None = None,
    missing: float | str | Sequence[float | str] | None = None,
) -> Source:
    """Opens data of any kind. A source is passed through.

    Args:
        data: a built-in or benchmark name; the path of a video, folder, CSV, `.npz`, `.npy` or
            HDF5 file; an array; a list of trials; `(first, second)`; a dict of arrays; or a
            `tf.data.Dataset`.
        factors, factor_names: the labels of an array; see `ArraySource`.
        image_size: a side, or (height, width). Files of pictures default to 64.
        crop: of videos and image files, the region to keep: x, y, width and height in pixels.
        start, end: of videos, the time to keep, as seconds or as "1:30". The end is left out.
        fps: of videos, the most frames to keep of each second.
        columns: of a table of numbers, the channels: titles, or patterns such as "acc_*".
        missing: in such a table, the values that mean missing, such as -200.
    """
    size = None if image_size is None else pixels.read_size(image_size)
    of_video = {"crop": crop, "start": start, "end": end, "fps": fps}
    excerpt = Excerpt.of(of_video | {"columns": columns, "missing": missing})
    if factors is not None or factor_names is not None:
        if isinstance(data, str | os.PathLike | Source | Mapping):
            raise UsageError("`factors` and `factor_names` go with an array, not a name or file.")
        data = _named(data) | {"factors": factors, "factor_names": factor_names}
    if holds_pictures(data):
        return _pictures(data, size or pixels.DEFAULT_SIZE, excerpt, None)
    if size and is_name(data):
        raise UsageError(f"image_size is for your own data; {data} is always 64 pixels.")
    source = _open(data, excerpt, None)
    if size is None or size == source.image_size:
        return source
    if not isinstance(source, ArraySource):
        raise UsageError(f"{source.name} cannot be resized.")
    return arrays.resize(source, size)


def options_for(data: DataLike) -> tuple[str, ...]:
    """The fields of an `Excerpt` that this data has a use for."""
    if (path := _path_of(data)) is None:
        return ()
    if not holds_pictures(path):
        return OF_TABLES if _tables(path) else ()
    read = (file for file in media.files_in(path) if file.suffix.lower() in media.SUFFIXES)
    is_listed = path.suffix.lower() in csv_rows.SUFFIXES
    return OF_VIDEOS if not is_listed and all(map(decoding.is_video, read)) else OF_PICTURES


def video_bytes(data: DataLike) -> int:
    """The size of the data's videos, by which a moved copy is known without decoding it."""
    path = _path_of(data)
    return (
        sum(f.stat().st_size for f in media.files_in(path) if decoding.is_video(f)) if path else 0
    )


def load_to_fit(
    data: DataLike, model: Preprocessing, resize_arrays: bool = False, excerpt: Excerpt = WHOLE
) -> Source:
    """Opens data as a model with that preprocessing read its own. The crop is the model's."""
    takes_images = model.kind != "vector"
    if is_pictures := holds_pictures(data):
        if not takes_images:
            raise UsageError(f"{data} holds pictures, and the model takes rows of numbers.")
        excerpt = dataclasses.replace(excerpt, crop=model.crop)
        source: Source = _pictures(data, (model.shape[0], model.shape[1]), excerpt, model)
    else:
        source = _open(data, excerpt, model)
        _check_same_excerpt(source, model)
    may_change = is_pictures or (resize_arrays and not is_name(data))
    if takes_images and may_change and isinstance(source, ArraySource):
        source = arrays.fit_to(source, model)
    if model.value_range:
        _check_within_range(source, model)
    return source


def _check_same_excerpt(source: Source, model: Preprocessing) -> None:
    """A source that its user opened may have the model's shape, and yet show something else."""
    own = source.preprocessing
    if own.frame_size and own.crop != model.crop:
        raise UsageError(f"The model's crop is {model.crop}, and that of {source.name} {own.crop}.")
    if own.columns and model.columns and own.columns != model.columns:
        raise UsageError(f"The model takes the columns {', '.join(model.columns)}, in that order.")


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


def _pictures(
    data: DataLike, size: pixels.Size, excerpt: Excerpt, model: Preprocessing | None
) -> ArraySource:
    path = _existing(data)
    excerpt.check_within(options_for(path) if excerpt.chosen else (), path)
    is_table = path.is_file() and path.suffix.lower() in csv_rows.SUFFIXES
    framing = Framing(size, crop=excerpt.crop) if model is None else Framing.of_model(model)
    source = (media.read_table if is_table else media.read_frames)(path, framing, excerpt, model)
    source.excerpt = excerpt
    return source


def _named(data: DataLike) -> dict[str, Any]:
    if isinstance(data, tuple) and len(data) == 2 and np.ndim(data[0]) > 1:
        return {"first": data[0], "second": data[1]}
    return dict(data) if isinstance(data, Mapping) else {layouts.UNNAMED: data}


def _existing(data: DataLike) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(data)))
    if not os.fspath(data) or not path.exists():
        raise UsageError(
            f"The data {os.fspath(data)!r} is neither a file nor a known name "
            f"(glide, {', '.join(NAMES)})."
        )
    return path


def _open(data: DataLike, excerpt: Excerpt, model: Preprocessing | None) -> Source:
    path = _path_of(data)
    if path and (logs := _tables(path)):
        excerpt.check_within(OF_TABLES, path)
        from kerasgroup.datasets.readers import sensor_logs  # Arrow is slow to import.

        return sensor_logs.read(path, logs, excerpt, model)
    excerpt.check_within((), path or (data if is_name(data) else "an array or a source"))
    if isinstance(data, Source):
        return data
    if is_name(data):
        name = data.lower()
        if _is_glide(name):
            return Glide.named(name)
        return BUILT_IN[name]() if name in BUILT_IN else prepare(name)
    if path:
        if path.suffix.lower() in csv_rows.SPREADSHEETS:
            raise UsageError(f'Save {path} as "CSV UTF-8" first.')
        if path.suffix.lower() not in arrays.SUFFIXES and not zipfile.is_zipfile(path):
            known = ", ".join([*arrays.SUFFIXES, *csv_rows.SUFFIXES, *media.SUFFIXES])
            raise UsageError(f"{path} is of no kind that is read. Give a folder, or: {known}.")
        return arrays.read(path, model)
    if hasattr(data, "as_numpy_iterator"):
        return arrays.from_dataset(data, model)
    return layouts.source(_named(data), "The array", model)
