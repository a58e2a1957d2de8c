"""Sources from videos, folders of frames, and the images that a table lists."""

import collections
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kerasgroup import progress
from kerasgroup.datasets import decoding, stores, tables
from kerasgroup.datasets.sources import ArraySource
from kerasgroup.errors import UsageError
from kerasgroup.pixels import Size
from kerasgroup.preprocessing import chunks

SUFFIXES = (*decoding.IMAGE_SUFFIXES, *decoding.VIDEO_SUFFIXES)
# A clip is one file of many frames, or many files of one.
Clip = Path | list[Path]


def natural_order(name: str) -> tuple[list[Any], str]:
    """Sorts 2 before 10, whatever the letter case or ending."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _is_left_out(folder: Path) -> bool:
    is_run = (folder / "config.json").exists() and (folder / ".lock").exists()
    return is_run or folder.name.startswith((".", "__MACOSX"))


def _find_clips(folder: Path, ignored: collections.Counter[str], above: set[Path]) -> list[Clip]:
    if folder.resolve() in above:
        return []  # A link back up the tree.
    frames: list[Path] = []
    clips: list[Clip] = []
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: natural_order(entry.name))
    for entry in entries:
        path = folder / entry.name
        if entry.is_dir():
            if not _is_left_out(path):
                clips += _find_clips(path, ignored, above | {folder.resolve()})
        elif entry.name.startswith("."):
            continue
        elif path.suffix.lower() not in SUFFIXES:
            ignored[path.suffix.lower() or entry.name] += 1
        elif decoding.is_clip(path):
            clips.append(path)
        else:
            frames.append(path)
    return [frames, *clips] if frames else clips


def _files(clips: Sequence[Clip]) -> list[Path]:
    return [path for clip in clips for path in (clip if isinstance(clip, list) else [clip])]


def _decode(origin: Path, clips: Sequence[Clip], size: Size) -> stores.Store:
    """All frames in order: grey if no pixel has colour, and RGB otherwise."""

    def fill(folder: Path) -> dict[str, Any]:
        lengths, has_colour = [0] * len(clips), False

        def blocks() -> Iterator[np.ndarray]:
            nonlocal has_colour
            for index, clip in enumerate(clips):
                read: Any = (
                    decoding.clip_blocks if isinstance(clip, Path) else decoding.image_blocks
                )
                for block in read(clip, size):
                    lengths[index] += len(block)
                    has_colour = has_colour or bool((block != block[..., :1]).any())
                    bar.update(len(block))
                    yield block
                if not lengths[index]:
                    raise UsageError(f"{clip} holds no frames.")

        total = None if any(isinstance(clip, Path) for clip in clips) else len(_files(clips))
        # Resizing multiplies small matrices, which several threads only slow down.
        with progress.bar("Decoding", total, "frame") as bar, threadpool_limits(1):
            facts = stores.write(folder, blocks())
        if not has_colour:
            facts = stores.rewrite(folder, facts, lambda rgb: (c[..., :1] for c in chunks(rgb)))
        return facts | {"clip_lengths": lengths}

    try:
        return stores.cached((origin, size), _files(clips), fill)
    except FileNotFoundError as error:
        raise UsageError(f"The file {error.filename} is missing.") from error


def read_frames(path: Path, size: Size) -> ArraySource:
    """A video or image, or a folder in which each video, and each folder of images, is a clip."""
    ignored: collections.Counter[str] = collections.Counter()
    if path.is_dir():
        root, clips = path, _find_clips(path, ignored, set())
    else:
        root, clips = path.parent, [path if decoding.is_clip(path) else [path]]
    others = ", ".join(f"{count:,} {suffix}" for suffix, count in ignored.most_common(5))
    if not clips:
        raise UsageError(
            f"{path} holds no images or videos ({', '.join(SUFFIXES)}). "
            f"Its files: {others or 'none'}."
        )
    store = _decode(path, clips, size)
    lengths = store.facts["clip_lengths"]
    source = ArraySource(store, name=str(path), clips=np.repeat(np.arange(len(clips)), lengths))
    starts, skip = np.cumsum([0, *lengths]), len(os.path.join(root, ""))

    def name_of(row: int) -> str:
        index = int(np.searchsorted(starts, row, side="right")) - 1
        clip, frame = clips[index], row - starts[index]
        if isinstance(clip, Path):
            return f"{clip.as_posix()[skip:]}#{frame}"
        return clip[frame].as_posix()[skip:]

    source.name_of, source.image_size = name_of, size
    source.notes = [f"Files that were not read: {others}."] if ignored else []
    return source


def read_table(path: Path, size: Size) -> ArraySource:
    """The images that a CSV file lists, as pairs or with their factors."""
    table = tables.read(path)
    store = _decode(path, [table.files], size)
    source = ArraySource(store, table.factors, table.factor_names, str(path), listed=table.pairs)
    source.name_of, source.image_size, source.notes = table.names.__getitem__, size, table.notes
    return source
