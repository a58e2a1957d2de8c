"""Sources from CSV files of numbers: each row is a vector, and the rows are a sequence."""

import collections
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kerasgroup.datasets.excerpt import Excerpt
from kerasgroup.datasets.origins import Origins
from kerasgroup.datasets.readers import clocks, cuts, images, log_columns, log_headers
from kerasgroup.datasets.readers.long_tables import LongTable
from kerasgroup.datasets.sources import ArraySource
from kerasgroup.datasets.stores import MAX_ROWS
from kerasgroup.errors import UsageError, introduced
from kerasgroup.preprocessing import Preprocessing

# Loggers write these for a missing value.
_PLACEHOLDERS = (-200, -999, -9999, -99999, -32768, 9999, -99.9, -999.9, 999.9)


class _Log(NamedTuple):
    """The complete rows of one file. `breaks` has, by cause, those that start a clip."""

    channels: dict[str, np.ndarray]
    frame: np.ndarray
    seconds: np.ndarray
    date: float | None
    trials: dict[str, np.ndarray]
    breaks: dict[str, np.ndarray]
    notes: list[str]


def _is_untitled(titles: Sequence[str]) -> bool:
    return all(re.fullmatch(r"column_[0-9]+", title) for title in titles)


def _titles(
    usable: list[str], others: dict[str, str], excerpt: Excerpt, earlier: Sequence[str]
) -> list[str]:
    """`earlier` are the channels of the model, or of the files before this one."""
    if earlier and not (_is_untitled(earlier) and len(earlier) == len(usable)):
        return log_columns.chosen(earlier, usable, others)
    if excerpt.columns and not earlier:
        return log_columns.chosen(excerpt.columns, usable, others)
    if not usable:
        found = ", ".join(f"{title} holds {role}" for title, role in others.items())
        raise UsageError(f"it has no channel: {found}.")
    return usable


def _placeholder_notes(channels: dict[str, np.ndarray]) -> list[str]:
    for value in _PLACEHOLDERS:
        for title, column in channels.items():
            if 1 < np.count_nonzero(is_it := column == value) < len(column):
                rest = column[~is_it]
                if max(rest.min() - value, value - rest.max()) > 2 * rest.std():
                    return [
                        f"{title} often holds {value}, far from its other values. If that means "
                        f"missing, pass --missing={value}."
                    ]
    return []


def _check_lists_no_files(table: LongTable, of_text: Sequence[str]) -> None:
    """Such a table is likelier to give the factors of pictures than to be a log."""
    for title in of_text:
        cells = table.cells[title][:20].to_pylist()
        is_files = all(re.fullmatch(r".*\.[A-Za-z][A-Za-z0-9]{1,3}", cell) for cell in cells)
        if is_files and len(set(cells)) == len(cells) > 1:
            raise UsageError(
                f"{title} lists files, but no cell names an image ({', '.join(images.SUFFIXES)}). "
                "If this is a sensor log, give its channels with --columns."
            )


def _read(path: Path, excerpt: Excerpt, earlier: Sequence[str]) -> _Log:
    table = log_headers.read(path)
    written = clocks.of_moments(table)
    rest = [title for title in table.cells if not written or title not in written.titles]
    numbers = table.numbers(rest, excerpt.missing or ())
    named = () if _is_untitled(earlier) and earlier else earlier or excerpt.columns or ()
    roles = log_columns.find(table, written, numbers, named)
    others = {title: "text or nothing" for title in rest if title not in numbers} | roles.others
    if not (named or earlier):
        _check_lists_no_files(table, [title for title in rest if title not in numbers])
    usable = [title for title in numbers if title not in others]
    titles = _titles(usable, others, excerpt, earlier)
    needed = {title: numbers[title] for title in titles}
    if roles.clock:
        needed[roles.clock.titles[0]] = roles.clock.seconds
    gaps = {title: np.isnan(values) for title, values in needed.items()}
    places = np.flatnonzero(~np.any(list(gaps.values()), axis=0)[roles.order])
    rows = roles.order[places]
    by_role = collections.defaultdict(list)
    for title in (title for title in others if title not in titles):
        by_role[others[title]].append(title)
    notes = [f"Not trained on, as {role}: {', '.join(own)}." for role, own in by_role.items()]
    if dropped := len(table.lines) - len(rows):
        worst = max(gaps, key=lambda title: gaps[title].sum())
        lack = f"{dropped:,} of {len(table.lines):,} rows lack a value"
        most = f"{gaps[worst].sum():,} of them for {worst}"
        if not len(rows):
            raise UsageError(
                f"all {lack.partition(' of ')[2]}, {most}. Choose others with --columns."
            )
        notes.append(f"{lack} and are left out, {most}. --columns chooses channels.")
    trials = {title: cells[rows] for title, cells in roles.trials.items()}
    changes = [np.flatnonzero(cells[1:] != cells[:-1]) + 1 for cells in trials.values()]
    breaks = {"new trials": np.concatenate([np.zeros(0, int), *changes])}
    breaks["missing values"] = np.flatnonzero(np.diff(places) > 1) + 1
    if (times := roles.clock.seconds if roles.clock else roles.counter) is not None:
        holes = cuts.holes(times[rows], only_steady=not roles.clock)
        breaks["gaps in time"] = np.union1d(holes, np.flatnonzero(np.diff(times[rows]) < 0) + 1)
    seconds = roles.clock.seconds[rows] if roles.clock else np.full(len(rows), np.nan)
    date = float(np.nanmin(roles.clock.seconds)) if roles.clock and roles.clock.is_dated else None
    channels = {title: numbers[title][rows] for title in titles}
    notes += [*(roles.clock.notes if roles.clock else ()), *_placeholder_notes(channels)]
    if earlier and not excerpt.columns and (unused := [t for t in usable if t not in titles]):
        notes.append(f"Not used: {', '.join(unused)}.")
    return _Log(channels, rows, seconds - (date or 0), date, trials, breaks, notes)


def read(
    path: Path, tables: Sequence[Path], excerpt: Excerpt, model: Preprocessing | None
) -> ArraySource:
    """One table, or those of a folder, each of which starts a clip."""
    if model and model.kind != "vector":
        raise UsageError(f"{path} holds rows of numbers, and the model takes pictures.")
    logs: list[_Log] = []
    titles = model.columns if model else ()
    for table in tables:
        with introduced(f"Cannot use {table}"):
            logs.append(_read(table, excerpt, titles))
        titles = titles or tuple(logs[0].channels)
    lengths = [len(log.frame) for log in logs]
    if sum(lengths) > MAX_ROWS:
        raise UsageError(f"{path} is past the limit of {MAX_ROWS:,} rows.")
    if model and (len(titles),) != model.shape:
        raise UsageError(
            f"{path} has {len(titles)} channels, and the model takes {model.shape[0]}. Choose "
            "them, in its order, with --columns."
        )
    parts = zip(*(log.channels.values() for log in logs), strict=True)
    vectors = np.stack([np.concatenate(channel) for channel in parts], axis=1)
    scaling = model or dataclasses.replace(Preprocessing.from_data([vectors]), columns=titles)
    file = np.repeat(np.arange(len(logs)), lengths)
    source = ArraySource(vectors, name=str(path), clips=file, preprocessing=scaling)
    root = path if path.is_dir() else path.parent
    shared = [title for title in logs[0].trials if all(title in log.trials for log in logs)]
    source.origins = Origins(
        root,
        [table.relative_to(root).as_posix() for table in tables],
        file,
        np.concatenate([log.frame for log in logs]),
        np.concatenate([log.seconds for log in logs]),
        {index: log.date for index, log in enumerate(logs) if log.date is not None},
        {title: np.concatenate([log.trials[title] for log in logs]) for title in shared},
    )
    source.excerpt = excerpt
    source.name_of = source.origins.name_of
    source.notes = list(dict.fromkeys(note for log in logs for note in log.notes))
    starts = np.cumsum([0, *lengths[:-1]])
    for cause in dict.fromkeys(cause for log in logs for cause in log.breaks):
        own = zip(starts, logs, strict=True)
        rows = np.concatenate([start + log.breaks.get(cause, file[:0]) for start, log in own])
        source.end_clips(np.unique(rows).tolist(), cause)
    return source
