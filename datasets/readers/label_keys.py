"""Which frame each row of a table of labels is about."""

import collections
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from kerasgroup.datasets.origins import Origins
from kerasgroup.datasets.readers import clocks
from kerasgroup.datasets.readers.columns import fold
from kerasgroup.datasets.readers.long_tables import LongTable
from kerasgroup.datasets.sources import Source
from kerasgroup.errors import UsageError

_TITLES = {
    "frame": re.compile(r"(frame|row)s?[ _.-]?(number|no|nr|index|idx|id|#)?\.?"),
    "file": re.compile(r"(file|image|video)[ _-]?(name|path)?|name|path"),
    "clip": re.compile("clip"),
}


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


def _by_file(table: LongTable, title: str, files: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index among the files or -1, and any frame number that follows a `#`."""
    known = collections.defaultdict(list)
    for index, name in enumerate(files):
        known[fold(name.rpartition("/")[2])].append(index)
    indices, cells = table.distinct(title)
    found = np.full((len(cells), 2), [-1, np.nan])
    for place, (line, cell) in enumerate(cells):
        name, number = re.fullmatch(r"'?(.*?)(?:#([0-9]+))?", cell).groups()  # type: ignore[union-attr]
        written = "/" + fold(PureWindowsPath(name).as_posix())
        own = {i: f"/{fold(files[i])}" for i in known.get(written.rpartition("/")[2], ())}
        matches = [i for i in own if own[i] == written]
        matches = matches or [
            i for i in own if written.endswith(own[i]) or own[i].endswith(written)
        ]
        if matches[1:] and len({files[i] for i in matches}) > 1:
            raise UsageError(
                f"line {line}: {cell} could be {files[matches[0]]} or {files[matches[1]]}."
            )
        found[place] = next(iter(matches), -1), number or np.nan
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
    steps = np.diff(places)
    reach = 0.501 * np.median(steps[steps > 0]) if (steps > 0).any() else 0
    is_between = (places[before] <= wanted) & (wanted <= places[after])
    is_inside = (distances <= reach) | (is_between & (clips[before] == clips[after]))
    return np.where(is_inside, nearest, -1), distances


def _groups(keys: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(keys, kind="stable")
    values, starts = np.unique(keys[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=True))


def _in_groups(
    wanted: np.ndarray, places: np.ndarray, keys: list[np.ndarray], source: Source, title: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each of `keys` has a value for every row of the table, and then for every frame."""
    group = np.zeros(len(wanted) + len(places), int)
    for key in keys:
        own = np.unique(key, return_inverse=True)[1]
        group = np.unique(group * (own.max() + 1) + own, return_inverse=True)[1]
    frames = _groups(group[len(wanted) :])
    clips = _clips(source)
    rows = np.full(len(wanted), -1)
    distances = np.zeros(len(wanted))
    for number, asking in _groups(group[: len(wanted)]).items():
        if (own := frames.get(number, rows[:0])).size == 0:
            continue
        own = own[np.argsort(places[own], kind="stable")]
        if np.count_nonzero(np.diff(clips[own])) >= len(np.unique(clips[own])):
            raise UsageError(
                f"the same {title} occurs in several parts of the data. Add a column `file` or "
                "`clip`, as signals.csv has."
            )
        found, distances[asking] = _nearest_frames(wanted[asking], places[own], clips[own])
        rows[asking] = np.where(found < 0, -1, own[found])
    return rows, distances


def match(table: LongTable, source: Source) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The titles of the keys; and for each row its frame or -1, and how far off that is."""
    origins = _origins(source)
    titles = collections.defaultdict(list)
    for title in table.cells:
        titles[kind_of(title)].append(title)
    keys = []
    number = np.full(len(table.lines), np.nan)
    # Pictures of their own, and the rows of arrays, are numbered through all of the data.
    has_own_numbers = source.origins is not None and (origins.frame >= 0).all()
    numbers = np.array(origins.frame) if has_own_numbers else np.arange(len(source))
    trials = {fold(title): cells for title, cells in origins.trials.items()}
    used = [title for title in table.cells if fold(title) in trials]
    for title in used:
        keys.append(np.append(table.cells[title].to_pylist(), trials[fold(title)]).astype(str))
    for title in set(titles["clip"]) - set(used):
        keys.append(np.append(_numbers(table, title), _clips(source)))
        if not has_own_numbers:
            numbers = numbers - np.searchsorted(_clips(source), _clips(source))
    for title in titles["file"][:1]:
        file, number = _by_file(table, title, origins.files)
        if (file >= 0).any() or not (titles["frame"] or titles["time"]):
            used.append(title)
            keys.append(np.append(file, origins.file))
            if not has_own_numbers and source.origins is not None:
                numbers = origins.frame.clip(min=0)
                number = np.nan_to_num(number)
                titles["frame"] *= bool((origins.frame >= 0).any())
    for title in titles["frame"][:1]:
        number = np.where(np.isnan(given := _numbers(table, title)), number, given)
    rows = np.full(len(number), -1)
    distances = np.zeros(len(number))
    if (is_numbered := ~np.isnan(number)).any():
        rows, distances = _in_groups(number, numbers, keys, source, "frame")
    if titles["time"] and not is_numbered.all():
        timed = _in_groups(*_times(table, titles["time"], origins), keys, source, "time")
        rows, distances = (
            np.where(is_numbered, *each) for each in zip((rows, distances), timed, strict=True)
        )
    used += [t for t in table.cells if kind_of(t) in ("time", "frame", "clip") or fold(t) == "name"]
    return used, rows, distances
