"""How a table of numbers begins: its separator, its header, and its first row of data."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kerasgroup.datasets.readers import clocks, columns, long_tables
from kerasgroup.datasets.readers.csv_rows import Row
from kerasgroup.datasets.readers.long_tables import LongTable
from kerasgroup.errors import UsageError

_UNIT = re.compile(
    r"|-|[(\[].*[)\]]|.*[/%°²].*|[kmnuµμ]?(s|g|m|V|A|W|T|N|Pa|Hz)|hPa|deg|rad|pp[mb]"
)
_ROWS_IN_A_RUN = 3
_SCORED_LINES = 30


def _is_value(cell: str) -> bool:
    return columns.is_amount(cell) or clocks.is_moment(cell)


def _is_word(cell: str) -> bool:
    return any(map(str.isalnum, cell)) and not _is_value(cell) and not columns.is_missing(cell)


def _separator(lines: Sequence[str]) -> str:
    filled = [line for line in lines if any(map(str.isalnum, line))][-_SCORED_LINES:]

    def fit(separator: str) -> tuple[float, bool]:
        rows = long_tables.rows_of(filled, separator)
        cells = [cell for row in rows for cell in row.cells if any(map(str.isalnum, cell))]
        # A cell that still holds a separator and digits was not split where it should be.
        unsplit = sum(
            not _is_value(c) and bool(re.search(r"\d\s*[,;\t| ]\s*[-.\d]", c)) for c in cells
        )
        is_splitting = any(len(row.cells) > 1 for row in rows)
        return sum(map(_is_value, cells)) - 2 * unsplit, is_splitting

    candidates = long_tables.SEPARATORS
    # Spaces also part a date from its time, and follow other separators.
    if sum(bool(re.search(r"[;\t|]|, |\..*,|,.*\.", line)) for line in filled) > len(filled) / 2:
        candidates = candidates.strip(" ")
    return max(candidates, key=fit)


def _is_numbering(cells: Sequence[str]) -> bool:
    """The titles that pandas gives."""
    filled = list(filter(None, cells))
    return len(filled) > 1 and filled == list(map(str, range(len(filled))))


def _header_and_data(rows: list[Row]) -> tuple[list[str], list[Row]]:
    later = rows[len(rows) // 2 :][-_SCORED_LINES:]
    width = max(len(row.cells) for row in later)
    counts = np.zeros((2, width))
    for row in later:
        counts[:, : len(row.cells)] += [
            list(map(test, row.cells)) for test in (_is_value, _is_word)
        ]
    of_values = counts[0] > counts[1]
    if not of_values.any():
        raise UsageError("it has no column of numbers, and none of image files.")

    def is_data(row: Row) -> bool:
        own = [cell for cell, is_own in zip(row.cells, of_values, strict=False) if is_own]
        return any(map(_is_value, own)) and not any(map(_is_word, own))

    starts = range(_is_numbering(rows[0].cells), len(rows))
    start = next((i for i in starts if all(map(is_data, rows[i : i + _ROWS_IN_A_RUN]))), len(rows))
    above = [i for i in range(start) if sum(map(bool, rows[i].cells)) > 1 or width == 1]

    def merit(index: int) -> tuple[bool, int, int]:
        cells = rows[index].cells
        follows_a_header = index - 1 in above and not is_data(rows[index - 1])
        is_units = follows_a_header and all(map(_UNIT.fullmatch, cells))
        return not is_units, len(set(filter(_is_word, cells))), index

    chosen = max(above, key=merit, default=None)
    if chosen is None or (is_data(rows[chosen]) and not _is_numbering(rows[chosen].cells)):
        return [], rows[start:]
    header = rows[chosen].cells
    if 2 * sum(map(_is_value, header)) >= len(header) > 0 and chosen and is_data(rows[chosen - 1]):
        return [], rows[next(i for i, row in enumerate(rows) if is_data(row)) :]
    below = rows[chosen + 1 :]
    first = next((i for i, row in enumerate(below) if any(map(_is_value, row.cells))), len(below))
    return header, below[first:]


def read(path: Path) -> LongTable:
    lines = long_tables.head(path)
    separator = _separator(lines)
    if not (rows := long_tables.rows_of(lines, separator)):
        raise UsageError("it is empty.")
    header, data = _header_and_data(rows)
    width = long_tables.usual_width(data)
    if header and header[0].startswith("#") and (header[0] != "#" or len(header) > width):
        # As NumPy writes it.
        header = header[1:] if header[0] == "#" else [header[0][1:].strip(), *header[1:]]
    if header and len(header) == width - 1 and all(row.cells[-1] for row in data):
        # R writes no title over its row names.
        if [row.cells[0] for row in data[:3]] != ["1", "2", "3"][: len(data)]:
            raise UsageError(f"line {data[0].line} has {width} values, for {len(header)} titles.")
        header = ["", *header]
    is_titled = not header and data and data[0] is not rows[0]
    if is_titled and (separator, width) == (",", 2) and "." not in "".join(lines[rows[1].line :]):
        raise UsageError("it could be two columns without titles, or one with decimal commas.")
    return LongTable.read(path, separator, header, data)
