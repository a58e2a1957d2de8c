"""A user's labels for some frames: a CSV file keyed by `seconds`, `frame` or `file`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kerasgroup.datasets.readers import columns, csv_rows, label_keys, long_tables
from kerasgroup.datasets.readers.columns import fold
from kerasgroup.datasets.readers.long_tables import LongTable
from kerasgroup.datasets.sources import Source
from kerasgroup.errors import UsageError, introduced

MAX_LABELS = 200
MAX_CLASSES = 20
# What a user's copy of signals.csv brings along.
_OUR_TITLE = re.compile(r"latent_[0-9]+")


class Label(NamedTuple):
    """`rows` are the source's, rising. For text, `values` are indices into `classes`."""

    rows: np.ndarray
    values: np.ndarray
    classes: Sequence[str] = ()


def _table(path: Path) -> LongTable:
    if path.suffix.lower() in csv_rows.SPREADSHEETS:
        raise UsageError('save it as "CSV UTF-8" first.')
    lines = long_tables.head(path)
    headers = []
    for separator in long_tables.SEPARATORS:
        rows = long_tables.rows_of(lines, separator)
        for index, row in enumerate(rows):
            keys = [fold(cell) for cell in row.cells if label_keys.kind_of(cell)]
            if keys and (filled := sum(map(bool, row.cells))) > 1:
                is_exact = bool(set(keys) & {"seconds", "frame", "file"})
                fits = any(len(below.cells) == len(row.cells) for below in rows[index + 1 :][:3])
                merit = (fits, separator != " ", is_exact, filled, -index)
                headers.append((merit, separator, row.cells, rows[index + 1 :]))
    if not headers:
        raise UsageError("it needs a column titled seconds, frame or file, and one for each label.")
    _, separator, header, data = max(headers)
    is_by_file = any(label_keys.kind_of(title) == "file" for title in header)
    if data and not is_by_file and not re.search("[0-9]", "".join(data[0].cells)):
        data = data[1:]  # Units.
    return LongTable.read(path, separator, header, data)


def _nearest(matches: label_keys.Matches, is_given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labelled frames in order, and for each the closest of the table's rows."""
    entries, rows, distances = (each[is_given[matches.entries]] for each in matches)
    order = np.lexsort((distances, rows))
    order = order[np.diff(rows[order], prepend=-1) > 0]
    return rows[order], entries[order]


def _read(path: Path, source: Source) -> tuple[dict[str, Label], list[str]]:
    table = _table(path)
    keys, matches = label_keys.match(table, source)
    titles = [t for t in table.cells if t not in keys and not _OUR_TITLE.fullmatch(t)]
    if len(titles) > MAX_LABELS:
        raise UsageError(f"it is past the limit of {MAX_LABELS} labels.")
    notes = [f"The labels are keyed by {', '.join(keys)}."] * (len(keys) > 1)
    if len(unmatched := np.setdiff1d(np.arange(len(table.lines)), matches.entries)):
        first = f"first at line {table.lines[unmatched[0]]}"
        if not len(matches.rows):
            raise UsageError(f"none of its rows is at a frame of {label_keys.extent(source)}.")
        notes.append(f"{len(unmatched):,} rows of {path.name} are at no frame, {first}.")
    missing = source.excerpt.missing or ()
    numbers = table.numbers(titles, missing)
    labels = {}
    for title in titles:
        if title in numbers:
            rows, chosen = _nearest(matches, ~np.isnan(numbers[title]))
            labels[title] = Label(rows, numbers[title][chosen])
            continue
        rows, chosen = _nearest(matches, ~table.is_missing(title, missing, among_numbers=False))
        indices, classes = columns.as_classes(title, table.listed(title, chosen))
        if len(classes) > MAX_CLASSES:
            notes.append(f"{title} holds over {MAX_CLASSES} different texts, and is not used.")
        elif classes or not title.startswith("column_"):
            labels[title] = Label(rows, indices, classes)
    if not labels:
        raise UsageError(f"it has no column of labels beside {', '.join(keys)}. {' '.join(notes)}")
    return labels, notes


def read(path: Path, source: Source) -> tuple[dict[str, Label], list[str]]:
    """The labels by title, and notes on the reading. A frame takes the row that is nearest."""
    with introduced(f"Cannot use {path}"):
        return _read(path, source)
