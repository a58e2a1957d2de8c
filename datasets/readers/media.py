"""Sources from videos, folders of frames, and the images that a table lists."""

import collections
import functools
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.datasets.excerpt import Excerpt
from kerasgroup.datasets.origins import Origins
from kerasgroup.datasets.readers import cuts, decoding, images, ordering, picture_stores, tables
from kerasgroup.datasets.readers.framing import Framing
from kerasgroup.datasets.readers.picture_stores import Clip
from kerasgroup.datasets.sources import ArraySource
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.utils import files

SUFFIXES = decoding.SUFFIXES
# The file that marks a run or a sweep, and a key of it that no one else's is likely to hold.
_OUR_FOLDERS = {"config.json": "data_fingerprint", "sweep.json": "select"}


def _is_left_out(folder: Path) -> bool:
    is_ours = (files.holds(folder / n, "format_version", key) for n, key in _OUR_FOLDERS.items())
    return folder.name.startswith((".", "__MACOSX")) or any(is_ours)


def files_in(path: Path, above: Collection[Path] = ()) -> Iterator[Path]:
    """The file itself; or those of a folder at any depth, in the order of their names."""
    if not path.is_dir():
        yield path
    elif path.resolve() not in above and not (above and _is_left_out(path)):
        names = [name for name in os.listdir(path) if name[0] != "."]
        for name in ordering.of(names).names:
            yield from files_in(path / name, {*above, path.resolve()})


def _find_clips(folder: Path, ignored: collections.Counter[str], above: set[Path]) -> list[Clip]:
    """A folder's images together, then each file and folder in turn.

    Only decoding shows whether an image file holds one frame, so each is listed both ways.
    """
    if folder.resolve() in above:
        return []  # A link back up the tree.
    with os.scandir(folder) as listing:
        is_folder = {entry.name: entry.is_dir() for entry in listing if entry.name[0] != "."}
    stills: dict[str, Path] = {}
    clips: list[Clip] = []
    for name in ordering.of(list(is_folder)).names:
        path = folder / name
        if is_folder[name]:
            if not _is_left_out(path):
                clips += _find_clips(path, ignored, above | {folder.resolve()})
        elif (suffix := path.suffix.lower()) not in SUFFIXES:
            ignored[suffix or name] += 1
        else:
            clips.append(path)
            if suffix in images.SUFFIXES:
                stills[name] = path
    # Other files must have no say in how the frames' names are read.
    order = stills if len(stills) == len(is_folder) else ordering.of(list(stills)).names
    return [[stills[name] for name in order], *clips] if stills else clips


def _as_recorded(facts: dict[str, Any], seconds: np.ndarray, excerpt: Excerpt) -> str:
    sizes = [f"{width}x{height}" for height, width in facts["sizes"]]
    parts = [f"{', '.join(sizes[:3])}{' and others' * bool(sizes[3:])} pixels (width x height)"]
    if facts["videos"]:
        rates, lengths = np.transpose(facts["videos"])
        span = " to ".join(dict.fromkeys(f"{rate:.4g}" for rate in (rates.min(), rates.max())))
        is_varying = not excerpt.fps and rates.min() == rates.max() and not cuts.is_steady(seconds)
        parts.append(f"{span} frames a second{' on average' * is_varying}")
        parts.append(f"{lengths.sum():,.1f} seconds")
    return ", ".join(parts)


def read_frames(
    path: Path, framing: Framing, excerpt: Excerpt, model: Preprocessing | None
) -> ArraySource:
    """A video or image, or a folder in which each video, and each folder of images, is a clip."""
    ignored: collections.Counter[str] = collections.Counter()
    if path.is_dir():
        root = path
        clips = _find_clips(path, ignored, set())
    else:
        root = path.parent
        clips = [path] if decoding.is_video(path) else [[path], path]
    others = ", ".join(f"{count:,} {suffix}" for suffix, count in ignored.most_common(5))
    if not clips:
        raise UsageError(
            f"{path} holds no images or videos ({', '.join(SUFFIXES)}). "
            f"Its files: {others or 'none'}."
        )
    paths = picture_stores.files(clips)
    store = picture_stores.decode(path, clips, framing, excerpt, model, is_listed=False)
    file, frame = np.load(store.folder / "origins.npy", mmap_mode="r").T
    seconds = np.load(store.folder / "seconds.npy", mmap_mode="r")
    numbers = np.searchsorted(store.facts["starts"], np.arange(len(file)), side="right")
    source = ArraySource(store, name=str(path), clips=numbers)
    skip = len(os.path.join(root, ""))
    source.origins = Origins(root, [p.as_posix()[skip:] for p in paths], file, frame, seconds)
    source.name_of = source.origins.name_of
    source.as_recorded = _as_recorded(store.facts, seconds, excerpt)
    source.image_size = framing.size
    source.notes = store.facts["notes"] + [f"Files that were not read: {others}."] * bool(ignored)
    source.end_clips(store.facts["holes"], "holes where frames are missing")
    source.end_clips(store.facts["cuts"], "cuts")
    if store.facts["videos"] and not (model or excerpt.chosen or framing.shrinks_first):
        shrunk = framing._replace(shrinks_first=True)
        source.read_as_before = functools.partial(read_frames, path, shrunk, excerpt, None)
    return source


def read_table(
    path: Path, framing: Framing, excerpt: Excerpt, model: Preprocessing | None
) -> ArraySource:
    """The images that a CSV file lists, as pairs or with their factors."""
    table = tables.read(path)
    store = picture_stores.decode(path, [table.files], framing, excerpt, model, is_listed=True)
    factors = table.factors
    source = ArraySource(store, factors.values, factors.names, str(path), listed=table.pairs)
    source.name_of = table.names.__getitem__
    rows = np.arange(len(source))
    source.origins = Origins(path.parent, table.names, rows, np.full_like(rows, -1), rows * np.nan)
    source.as_recorded = _as_recorded(store.facts, source.origins.seconds, excerpt)
    source.image_size = framing.size
    source.notes = [*table.notes, *store.facts["notes"]]
    source.class_names = factors.class_names
    return source
