"""The frames of a user's files, decoded once into the cache."""

import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kerasgroup.datasets import stores
from kerasgroup.datasets.excerpt import Excerpt
from kerasgroup.datasets.readers import cuts, decoding, ordering, videos
from kerasgroup.datasets.readers.framing import Frame, Framing, Survey
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing, value_range
from kerasgroup.preprocessing.scaling import VERSION
from kerasgroup.utils import progress

# The images of a folder or table, or else one file that may hold many frames.
Clip = Path | list[Path]
# Raise this when any file would be read differently.
_READER_VERSION = 3


class _Misframed(Exception):
    """Some picture calls for another framing of them all."""

    def __init__(self, better: Framing) -> None:
        self.better = better


class _Pass:
    """One reading of all files, which notes where each frame came from.

    Args:
        model: the one that the frames are for, which then decides the framing.
        is_listed: each image gives one frame, even if it holds more.
    """

    def __init__(
        self, framing: Framing, excerpt: Excerpt, model: Preprocessing | None, is_listed: bool
    ) -> None:
        self.framing = framing
        self.excerpt = excerpt
        self.model = model
        self.is_listed = is_listed
        self.survey = Survey()
        self.notes: set[str] = set()
        # The index of its file and its number there, for each frame.
        self.origins = array.array("q")
        self.seconds = array.array("d")
        self.videos: list[tuple[float, float]] = []
        self.starts: list[int] = []
        self.holes: list[int] = []
        self.has_colour = False
        self._several: set[Path] = set()
        self._first: tuple[Path, int] | None = None

    def _block(self, frames: Sequence[Frame], paths: Sequence[Path]) -> np.ndarray:
        self.survey.add(frames)
        if self.model is None and (better := self.survey.revised(self.framing)) != self.framing:
            raise _Misframed(better)
        parts = []
        for frame, path in zip(frames, paths, strict=True):
            self._first = self._first or (path, frame.values.shape[-1])
            if frame.values.shape[-1] != self._first[1]:
                raise UsageError(f"{path} and {self._first[0]} differ in their number of channels.")
            if self.model and self.model.value_range and not frame.is_deep:
                parts.append(self.model.from_8_bits(frame.values.astype(np.float32)))
            else:
                parts.append(frame.values)
        block = np.stack(parts)
        self.has_colour = self.has_colour or bool((block != block[..., :1]).any())
        return block

    def _stills(self, paths: list[Path], index_of: dict[Path, int]) -> Iterator[np.ndarray]:
        start = len(self.origins) // 2
        names = []
        remaining = iter(paths)
        for block in decoding.image_blocks(paths, self.framing, self.notes.add):
            pairs = list(zip(block, remaining, strict=False))
            several = {path for frame, path in pairs if frame.number >= 0}
            if self.is_listed and several:
                self.notes.add("Of listed files that hold several frames, only the first was read.")
            elif several:
                self._several |= several
                pairs = [(frame, path) for frame, path in pairs if path not in several]
            for _, path in pairs:
                self.origins.extend((index_of[path], -1))
                self.seconds.append(np.nan)
                names.append(path.name)
            if pairs:
                yield self._block(*zip(*pairs, strict=True))
        if not names or self.is_listed:
            return
        if doubt := ordering.doubt(names):
            raise UsageError(
                f"The order of the frames in {paths[0].parent} is unclear: {doubt}. Rename them "
                "with one whole number each, or list them in order in a CSV file."
            )
        self.starts.append(start)
        if numbers := ordering.counter(names):
            self.holes += (start + cuts.holes(np.array(numbers, float), only_steady=True)).tolist()

    def _film(self, path: Path, index: int) -> Iterator[np.ndarray]:
        start = len(self.origins) // 2
        times = array.array("d")
        after_damage = []
        for block in decoding.clip_blocks(path, self.framing, self.notes.add, self.excerpt):
            for frame in block:
                after_damage += [len(times)] * frame.follows_damage
                self.origins.extend((index, frame.number))
                times.append(frame.time)
            yield self._block(block, [path] * len(block))
        if decoding.is_video(path):
            self.videos.append(videos.header(path))
        if not times:
            lasting = f" in the chosen time. It lasts {self.videos[-1][1]:g} seconds"
            is_cut = self.excerpt.start or self.excerpt.end
            raise UsageError(f"{path} holds no frames{lasting if is_cut else ''}.")
        self.starts.append(start)
        self.seconds.extend(times if decoding.is_video(path) else [np.nan] * len(times))
        if decoding.is_video(path):
            holes = np.union1d(cuts.holes(np.array(times)), after_damage).astype(int)
            self.holes += (start + holes).tolist()
        else:
            self.starts += (start + 1 + np.flatnonzero(np.array(times[1:]) == 0)).tolist()

    def blocks(self, clips: Sequence[Clip]) -> Iterator[np.ndarray]:
        index_of = {path: index for index, path in enumerate(files(clips))}
        stills = sum(len(clip) for clip in clips if isinstance(clip, list))
        has_video = stills < len(index_of)
        with progress.bar("Decoding", None if has_video else stills, "frame") as bar:
            for clip in clips:
                if isinstance(clip, list):
                    blocks = self._stills(clip, index_of)
                elif clip in self._several or (has_video and decoding.is_video(clip)):
                    blocks = self._film(clip, index_of[clip])
                else:
                    continue
                for block in blocks:
                    bar.update(len(block))
                    yield block


def files(clips: Sequence[Clip]) -> list[Path]:
    """Each file once; a store's `origins` count in this order."""
    listed = (path for clip in clips for path in (clip if isinstance(clip, list) else [clip]))
    return list(dict.fromkeys(listed))


def _scaling(folder: Path, facts: dict[str, Any], reading: _Pass) -> Preprocessing:
    count, *shape = facts["shape"]
    framing = reading.framing
    levels = None
    if reading.model is not None:
        levels = reading.model.value_range
    elif facts["dtype"] != np.dtype(np.uint8).str:
        rows = value_range.sampled_rows(count, int(np.prod(shape)))
        sample = np.concatenate([stores.rows(folder, facts, row, 1) for row in rows.tolist()])
        levels = value_range.estimate(sample, reading.survey.zoom)
    return Preprocessing(
        tuple(shape),
        "binary" if facts["binary"] and not levels else "image",
        value_range=levels,
        proportions=framing.proportions or reading.survey.usual_proportions,
        background=framing.background,
        frame_size=reading.model.frame_size
        if reading.model
        else framing.frame_size or reading.survey.usual_size,
        crop=framing.crop,
        version=2 if framing.shrinks_first else VERSION,
    )


def _check_nothing_lost(origin: Path, reading: _Pass) -> None:
    survey = reading.survey
    model = reading.model
    if 2 * survey.crushed > survey.deep and (model is None or model.version > 1):
        others = "its 8-bit pictures" if model is None else "a model trained on 8-bit pictures"
        raise UsageError(
            f"{origin} holds pictures of over 8 bits that use little of their range. Brought to "
            f"the scale of {others}, they would keep only a few grey levels. Train on them alone."
        )
    if lost := survey.lost_on[reading.framing.background]:
        reading.notes.add(f"{lost:,} transparent pictures hardly show on the background.")


def _fill(folder: Path, origin: Path, clips: Sequence[Clip], reading: _Pass) -> dict[str, Any]:
    try:
        # Resizing multiplies small matrices, which several threads only slow down.
        with threadpool_limits(1):
            facts = stores.write(folder, reading.blocks(clips))
    except _Misframed as found:
        return _fill(
            folder, origin, clips, _Pass(found.better, reading.excerpt, None, reading.is_listed)
        )
    _check_nothing_lost(origin, reading)
    if not reading.has_colour and facts["shape"][-1] == 3:
        facts = stores.rewrite(folder, facts, lambda block: block[..., :1])
    scaling = _scaling(folder, facts, reading)
    np.save(folder / "origins.npy", np.reshape(reading.origins, (-1, 2)))
    if scaling.crop and scaling.frame_size == scaling.shape[:2]:
        raise UsageError(
            f"The whole frames of {origin} are as large as image_size, so a model could not tell "
            "them from cropped ones. Choose another --image_size."
        )
    np.save(folder / "seconds.npy", np.array(reading.seconds))
    found_cuts = (
        [] if reading.is_listed else cuts.find(stores.blocks(folder, facts), scaling).tolist()
    )
    return facts | {
        "preprocessing": scaling.get_config(),
        "sizes": [size for size, _ in reading.survey.sizes.most_common()],
        "videos": reading.videos,
        "starts": reading.starts,
        "holes": reading.holes,
        "cuts": found_cuts,
        "notes": sorted(reading.notes),
    }


def decode(
    origin: Path,
    clips: Sequence[Clip],
    framing: Framing,
    excerpt: Excerpt,
    model: Preprocessing | None,
    is_listed: bool,
) -> stores.Store:
    """All frames in order: grey if no pixel has colour.

    Its facts give the rows at which clips, holes and cuts come, and its folder has `origins.npy`
    and `seconds.npy`.
    """
    # A table's repeats count, since each is a row.
    inputs = clips[0] if is_listed and isinstance(clips[0], list) else files(clips)
    key: tuple[Any, ...] = (origin, framing.size, framing.shrinks_first, excerpt.chosen)
    try:
        if model is not None:
            own = stores.find(key, inputs, _READER_VERSION)
            if own and Preprocessing.from_config(own.facts["preprocessing"]) == model:
                return own
            key += (framing, model.value_range)
        return stores.cached(
            key,
            inputs,
            lambda folder: _fill(folder, origin, clips, _Pass(framing, excerpt, model, is_listed)),
            _READER_VERSION,
        )
    except FileNotFoundError as error:
        raise UsageError(f"The file {error.filename} is missing.") from error
