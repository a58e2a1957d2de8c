"""Which frame each row of a table of labels is about."""

import collections
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from kerasgroup.datasets.origins import Origins
from kerasgroup.datasets.readers import clocks, cuts
from kerasgroup.datasets.readers.columns import fold
from kerasgroup.datasets.readers.long_tables import LongTable
from kerasgroup.datasets.sources import Source
from kerasgroup.errors import UsageError

_TITLES = {
    "frame": re.compile(r"(frame|row)s?[ _.-]?(number|no|nr|index|idx|id|#)?\.?"),
    "file": re.compile(r"(file|image|video)[ _-]?(name|path)?|name|path"),
    "clip": re.compile("clip"),
}
_MOST_ROWS_A_PART = 8
# For each file, clip or trial: the indices of the table's rows, and of the frames.
Parts = list[tuple[np.ndarray, np.ndarray]]


class Matches(NamedTuple):
    """Rows of the table, each with a frame, and how far off that is."""

    entries: np.ndarray
    rows: np.ndarray
    distances: np.ndarray


def kind_of(title: str) -> str | None:
    """For a key, "time" or one of `_TITLES`."""
    kinds = (kind for kind, pattern in _TITLES.items() if pattern.fullmatch(fold(title)))
    # A lone letter is likelier a label: h for a height, T for a temperature.
    is_time = clocks.unit_of(title) is not None and (len(title) > 1 or title == "t")
    return next(kinds, "time" if is_time else None)


def _origins(source: Source) -> Origins:
    rows = np.arange(len(source))
    return source.origins or Origins(
        Path(), [Path(source.name).name], 0 * rows, rows, source.seconds
    )


def _clips(source: Source) -> np.ndarray:
    return np.zeros(len(source), int) if source.clips is None else source.clips


def extent(source: Source) -> str:
    """The data's name, with what its frames are called."""
    last = len(source) - 1
    span = f"{source.name}, which runs from {source.name_of(0)} to {source.name_of(last)}"
    if np.isnan(source.seconds).any():
        return span
    return f"{span}, and from second {source.seconds.min():g} to {source.seconds.max():g}"


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _by_file(table: LongTable, title: str, files: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index among the files or -1, and any frame number that follows a `#`."""
    whole = {fold(name): index for index, name in enumerate(files)}
    by_ending = collections.defaultdict(set)
    for name in whole:
        for ending in _endings(name):
            by_ending[ending].add(name)
    indices, cells = table.distinct(title)
    found = np.full((len(cells), 2), [-1, np.nan])
    for place, (line, cell) in enumerate(cells):
        name, mark, after = cell.removeprefix("'").rpartition("#")
        if not mark or not re.fullmatch(r"[0-9]+|[0-9-]+T[0-9:.]+", after):
            name = cell.removeprefix("'")
        written = fold(PureWindowsPath(name).as_posix())
        # The path may say more than the data's own, or less.
        matches = [each for each in _endings(written) if each in whole][:1]
        if len(matches := matches or sorted(by_ending[written])) > 1:
            raise UsageError(f"line {line}: {cell} could be {matches[0]} or {matches[1]}.")
        if matches:
            found[place] = whole[matches[0]], int(after) if mark and after.isdecimal() else np.nan
    return found[indices, 0].astype(int), found[indices, 1]


def _numbers(table: LongTable, title: str) -> np.ndarray:
    values = table.numbers([title]).get(title)
    for line, cell in table.listed(title, np.flatnonzero(~table.is_missing(title))[:1]):
        if values is None:
            raise UsageError(f"line {line} has {cell!r} for {title}, which is no number.")
    return np.full(len(table.lines), np.nan) if values is None else values


def _times(table: LongTable, titles: list[str], origins: Origins) -> tuple[np.ndarray, np.ndarray]:
    """Those of the table's rows and of the frames, from the same zero."""
    if np.isnan(origins.seconds).all():
        raise UsageError("the data has no times, so key the labels by frame or file.")
    own = table._replace(cells={title: table.cells[title] for title in titles})
    title = next((each for each in titles if fold(each) == "seconds"), titles[0])
    written = clocks.of_moments(own)
    if written is None or (fold(title) == "seconds" and title not in written.titles):
        clock = clocks.of_numbers(title, _numbers(table, title))
    else:
        clock = written
    if clock.is_dated:
        if len(origins.dates) < len(origins.files):
            raise UsageError(
                f"{title} holds dates, and the data has none. Give seconds from its start."
            )
        dates = np.array([origins.dates[index] for index in range(len(origins.files))])
        return clock.seconds, origins.seconds + dates[origins.file]
    if clock is written and all(cell.count(":") < 2 for cell in own.cells[title][:99].to_pylist()):
        # 1:30 may be minutes and seconds.
        readings = (clock.seconds / 60, clock.seconds) if not np.any(clock.seconds % 60 > 0) else ()
        low, high = origins.seconds.min(), origins.seconds.max()
        shares = [np.mean((each >= low) & (each <= high)) for each in readings]
        if shares and shares[0] == shares[1] > 0:
            raise UsageError(f"{title} could be minutes or hours. Write 0:01:30 or 1:30:00.")
        return readings[np.argmax(shares)] if shares else clock.seconds, origins.seconds
    return clock.seconds, origins.seconds


def _nearest_frames(
    wanted: np.ndarray, places: np.ndarray, clips: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Indices into the rising `places`, with their distances; -1 outside the clips."""
    after = np.searchsorted(places, wanted).clip(max=len(places) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(wanted - places[before] <= places[after] - wanted, before, after)
    distances = np.abs(wanted - places[nearest])
    reach = 0.501 * cuts.usual_step(places)
    is_between = (places[before] <= wanted) & (wanted <= places[after])
    is_inside = (distances <= reach) | (is_between & (clips[before] == clips[after]))
    return np.where(is_inside, nearest, -1), distances


def _groups(keys: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(keys, kind="stable")
    values, starts = np.unique(keys[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=True))


def _parts(keys: list[np.ndarray], entries: int, frames: int) -> Parts:
    """Each of `keys` has a value for every row of the table, and then for every frame."""
    part = np.zeros(entries + frames, int)
    for key in keys:
        own = np.unique(key, return_inverse=True)[1]
        part = np.unique(part * (own.max() + 1) + own, return_inverse=True)[1]
    of_frames = _groups(part[entries:])
    return [
        (own, of_frames[key]) for key, own in _groups(part[:entries]).items() if key in of_frames
    ]


def _located(
    wanted: np.ndarray, places: np.ndarray, parts: Parts, clips: np.ndarray, what: str
) -> Iterator[Matches]:
    for entries, rows in parts:
        if not len(entries := entries[~np.isnan(wanted[entries])]):
            continue
        rows = rows[np.argsort(places[rows], kind="stable")]
        if np.count_nonzero(np.diff(clips[rows])) >= len(np.unique(clips[rows])):
            raise UsageError(
                f"the same {what} occurs in several parts of the data. Add a column `file` or "
                "`clip`, as signals.csv has."
            )
        found, distances = _nearest_frames(wanted[entries], places[rows], clips[rows])
        yield Matches(entries[found >= 0], rows[found[found >= 0]], distances[found >= 0])


def _whole_parts(parts: Parts) -> Iterator[Matches]:
    """A row without a frame or a time is about all of its file or clip."""
    for entries, rows in parts:
        count = len(entries) * len(rows)
        if count > max(len(entries), _MOST_ROWS_A_PART * len(rows)):
            raise UsageError("many rows name one file or clip. Add a column seconds or frame.")
        yield Matches(entries.repeat(len(rows)), np.tile(rows, len(entries)), np.zeros(count))


def _frame_numbers(source: Source, is_by_file: bool, is_by_clip: bool) -> np.ndarray:
    """Pictures of their own, and the rows of arrays, are numbered through the data or the clip."""
    if source.origins is not None and (is_by_file or (source.origins.frame >= 0).all()):
        return source.origins.frame
    rows = np.arange(len(source))
    return rows - np.searchsorted(_clips(source), _clips(source)) if is_by_clip else rows


def match(table: LongTable, source: Source) -> tuple[list[str], Matches]:
    """The titles of the keys, and the frames that the rows are about."""
    origins = _origins(source)
    titles = collections.defaultdict(list)
    keys = {}
    trials = {fold(title): cells for title, cells in origins.trials.items()}
    for title, cells in table.cells.items():
        if fold(title) in trials:
            keys[title] = np.append(cells.to_pylist(), trials[fold(title)]).astype(str)
        elif kind_of(title) == "clip":
            keys[title] = np.append(_numbers(table, title), _clips(source))
        else:
            titles[kind_of(title)].append(title)
    is_by_clip = bool(keys and titles["frame"])
    is_by_file = False
    number = np.full(len(table.lines), np.nan)
    for title in titles["file"]:
        file, numbered = _by_file(table, title, origins.files)
        if source.origins is None and fold(title) == "name" and table.numbers([title]):
            titles["frame"].append(title)  # An array's rows are named by their numbers.
        elif not is_by_file and ((file >= 0).any() or not (titles["frame"] or titles["time"])):
            keys[title] = np.append(file, origins.file)
            is_by_file = True
            number = np.where(
                origins.frame[np.searchsorted(origins.file, file.clip(0))] < 0, -1, numbered
            )
    for title in titles["frame"][:1]:
        number = np.where(np.isnan(number), _numbers(table, title), number)
    parts = _parts(list(keys.values()), len(number), len(source))
    places = _frame_numbers(source, is_by_file, is_by_clip)
    found = list(_located(number, places, parts, _clips(source), "frame"))
    if titles["time"] and np.isnan(number).any():
        times, places = _times(table, titles["time"], origins)
        times = np.where(np.isnan(number), times, np.nan)
        found += _located(times, places, parts, _clips(source), "time")
    elif not titles["frame"] and np.isnan(number).all():
        found += _whole_parts(parts)
    none = Matches(*np.zeros((3, 0), int))
    joined = Matches(*map(np.concatenate, zip(none, *found, strict=True)))
    return [*keys, *titles["frame"], *titles["time"]], joined
