"""Sources from videos, folders of frames, and the images that a table lists."""

import collections
import os
from pathlib import Path

import numpy as np

from kerasgroup.datasets.readers import decoding, images, ordering, picture_stores, tables
from kerasgroup.datasets.readers.picture_stores import Clip
from kerasgroup.datasets.sources import ArraySource
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.preprocessing.pixels import Size
from kerasgroup.utils import files

SUFFIXES = decoding.SUFFIXES
# The file that marks a run or a sweep, and a key of it that no one else's is likely to hold.
_OUR_FOLDERS = {"config.json": "data_fingerprint", "sweep.json": "select"}


def _is_left_out(folder: Path) -> bool:
    is_ours = (files.holds(folder / n, "format_version", key) for n, key in _OUR_FOLDERS.items())
    return folder.name.startswith((".", "__MACOSX")) or any(is_ours)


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


def read_frames(path: Path, size: Size, model: Preprocessing | None) -> ArraySource:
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
    store = picture_stores.decode(path, clips, size, model, is_listed=False)
    origins = np.load(store.folder / "origins.npy", mmap_mode="r")
    numbers = np.searchsorted(store.facts["starts"], np.arange(len(origins)), side="right")
    source = ArraySource(store, name=str(path), clips=numbers)
    paths = picture_stores.files(clips)
    skip = len(os.path.join(root, ""))

    def name_of(row: int) -> str:
        index, number = origins[row].tolist()
        return paths[index].as_posix()[skip:] + (f"#{number}" if number >= 0 else "")

    source.name_of = name_of
    source.image_size = size
    source.notes = store.facts["notes"] + [f"Files that were not read: {others}."] * bool(ignored)
    source.end_clips(store.facts["holes"], "holes where frames are missing")
    source.end_clips(store.facts["cuts"], "cuts")
    return source


def read_table(path: Path, size: Size, model: Preprocessing | None) -> ArraySource:
    """The images that a CSV file lists, as pairs or with their factors."""
    table = tables.read(path)
    store = picture_stores.decode(path, [table.files], size, model, is_listed=True)
    factors = table.factors
    source = ArraySource(store, factors.values, factors.names, str(path), listed=table.pairs)
    source.name_of = table.names.__getitem__
    source.image_size = size
    source.notes = [*table.notes, *store.facts["notes"]]
    source.class_names = factors.class_names
    return source
