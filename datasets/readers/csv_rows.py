"""The rows of a CSV file, as spreadsheets save them. No line goes missing."""

import collections
import csv
import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from kerasgroup.errors import UsageError

SUFFIXES = (".csv", ".tsv", ".txt")
SPREADSHEETS = (".xls", ".xlsx", ".ods")
MAX_BYTES = 1 << 29
SEPARATORS = ",;\t|"
_SNIFFED_CHARACTERS = 20_000
# Whether a cell is of the kind that marks a row of data, such as the name of an image.
IsKey = Callable[[str], bool]
# Each cell with its line.
Column = list[tuple[int, str]]


class Row(NamedTuple):
    """`line` is where it starts."""

    line: int
    cells: list[str]


def stray_quote(line: int) -> UsageError:
    return UsageError(f"line {line} opens a quote that it does not close.")


def _split(text: str, separator: str, is_key: IsKey) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = []
    line = 1
    try:
        for cells in reader:
            # A cell may hold several lines, but not the rows that follow.
            for cell in cells if reader.line_num > line else ():
                later = (part for rest in cell.splitlines()[1:] for part in rest.split(separator))
                if any(is_key(part.strip(' "')) for part in later):
                    raise stray_quote(line)
            if any(stripped := [cell.strip() for cell in cells]):
                rows.append(Row(line, stripped))
            line = reader.line_num + 1
    except csv.Error as error:
        raise stray_quote(line) from error
    return rows


def text_of(path: Path, characters: int = -1) -> str:
    """The whole file, or its start."""
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"it is past the limit of {MAX_BYTES:,} bytes.")
    try:
        with path.open(encoding="utf-8-sig") as stream:
            return stream.read(characters)
    except UnicodeDecodeError as error:
        raise UsageError('it is not UTF-8 text. Save it as "CSV UTF-8".') from error


def cells_of(line: str, separator: str) -> list[str]:
    """Of one line by itself, so that a stray quote hides no other."""
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def read(path: Path, is_key: IsKey) -> tuple[list[Row], str]:
    """The rows that hold anything, and their separator: the one that gives the most key cells."""
    text = text_of(path)
    lines = text[:_SNIFFED_CHARACTERS].split("\n")

    def fit(separator: str) -> tuple[int, int]:
        rows = [cells for line in lines if len(cells := cells_of(line, separator)) > 1]
        return sum(is_key(cell) for cells in rows for cell in cells), len(rows)

    separator = max(SEPARATORS, key=fit)
    return _split(text, separator, is_key), separator


def as_columns(rows: list[Row], least: int) -> list[Column]:
    """At least `least` columns. A row that is longer than the others is an error."""
    if not rows:
        raise UsageError("it has no rows below its header.")
    used = [max(i for i, cell in enumerate(row.cells) if cell) + 1 for row in rows]
    width = max(least, collections.Counter(used).most_common(1)[0][0])
    if max(used) > width:
        line = rows[used.index(max(used))].line
        raise UsageError(f"line {line} has {max(used)} values, and the others have {width}.")
    return [
        [(row.line, row.cells[index] if index < len(row.cells) else "") for row in rows]
        for index in range(width)
    ]


def by_title(header: list[str], table: list[Column]) -> dict[str, Column]:
    """Leaves out empty columns. One without a title is called by its number."""
    titled: dict[str, Column] = {}
    for index, column in enumerate(table):
        title = header[index] if index < len(header) else ""
        if title in titled:
            raise UsageError(f"two columns have the title {title!r}, above line {column[0][0]}.")
        if title or any(cell for _, cell in column):
            titled[title or f"column_{index + 1}"] = column
    return titled
