"""CSV files of up to millions of rows, as Arrow columns. No line goes missing."""

import functools
import re
import statistics
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kerasgroup.datasets.readers import columns, csv_rows
from kerasgroup.datasets.readers.csv_rows import Column, Row
from kerasgroup.errors import UsageError

# A space stands for any run of them.
SEPARATORS = f"{csv_rows.SEPARATORS} "
MAX_COLUMNS = 10_000
_HEAD_CHARACTERS = 1 << 18
_HEAD_LINES = 200
_SAMPLED_CELLS = 100
# What is left of an empty cell, in a file that was saved with one separator and then another.
_PADDING = " \t,;"


def head(path: Path) -> list[str]:
    """The first whole lines."""
    text = csv_rows.text_of(path, _HEAD_CHARACTERS)
    lines = text.split("\n")
    return lines[: min(_HEAD_LINES, len(lines) - (len(text) == _HEAD_CHARACTERS))]


def rows_of(lines: Sequence[str], separator: str) -> list[Row]:
    """Those that hold anything."""
    stripped = (line.strip(" ") for line in lines)
    rows = (Row(i, csv_rows.cells_of(line, separator)) for i, line in enumerate(stripped, 1))
    return [row for row in rows if any(cell.strip(_PADDING) for cell in row.cells)]


def usual_width(rows: Sequence[Row]) -> int:
    return statistics.mode([len(row.cells) for row in rows] or [0])


def _parsed(path: Path, separator: str, first_line: int, width: int) -> tuple[pa.Table, np.ndarray]:
    """A row for each line from the first on, and the numbers of those lines."""
    text = csv_rows.text_of(path).split("\n", first_line - 1)[-1].rstrip("\n") + "\n"
    if separator == " ":
        text = re.sub(r"(?m)^ +| +(?= |$)", "", text)
    elif f'{separator} "' in text:
        text = text.replace(f'{separator} "', f'{separator}"')
    lines = np.arange(text.count("\n")) + first_line
    names = list(map(str, range(width)))
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    content = text.encode()
    del text
    table = pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if len(table) + len(ragged) != len(lines):
        unclosed = (i for i, line in enumerate(content.split(b"\n")) if line.count(b'"') % 2)
        raise csv_rows.stray_quote(first_line + next(unclosed, 0))
    if not ragged:
        return table, lines
    padded = []
    for index, line in ragged.items():
        cells = [] if line.startswith("#") else csv_rows.cells_of(line, separator)
        if any(cell.strip(_PADDING) for cell in cells[width:]):
            raise UsageError(f"line {lines[index]} has {len(cells)} values, and not {width}.")
        padded.append((cells + [""] * width)[:width])
    mended = pa.table(list(map(pa.array, zip(*padded, strict=True))), names)
    places = np.append(np.delete(np.arange(len(lines)), list(ragged)), list(ragged))
    return pa.concat_tables([table, mended]).take(np.argsort(places, kind="stable")), lines


def _mask(values: pa.Array) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False)


class LongTable(NamedTuple):
    """Columns of text by title, and the line of each row."""

    cells: dict[str, pa.Array]
    lines: np.ndarray
    separator: str

    @classmethod
    def read(cls, path: Path, separator: str, header: list[str], rows: list[Row]) -> "LongTable":
        """Leaves out empty columns, empty rows, comments and repeats of the header.

        Args:
            rows: the first few of the data.
        """
        if not rows:
            raise UsageError("it has no rows below its header.")
        if (width := max(usual_width(rows), len(header))) > MAX_COLUMNS:
            raise UsageError(f"it is past the limit of {MAX_COLUMNS:,} columns.")
        table, lines = _parsed(path, separator, rows[0].line, width)
        trimmed = [pc.utf8_trim(each.combine_chunks(), _PADDING) for each in table.columns]
        del table
        titles = [title.strip(_PADDING) for title in header] + [""] * (width - len(header))
        is_filled = np.zeros(len(lines), bool)
        is_header = np.ones(len(lines), bool)
        titled = {}
        for number, (title, column) in enumerate(zip(titles, trimmed, strict=True), 1):
            if title in titled:
                raise UsageError(f"two columns have the title {title!r}.")
            filled = _mask(pc.not_equal(column, ""))
            is_filled |= filled
            is_header &= _mask(pc.equal(column, title))
            if title or filled.any():
                titled[title or f"column_{number}"] = column
        is_comment = _mask(pc.starts_with(trimmed[0], "# "))
        return cls(titled, lines, separator).at(is_filled & ~is_header & ~is_comment)

    def at(self, is_kept: np.ndarray) -> "LongTable":
        if is_kept.all():
            return self
        kept = {title: column.filter(is_kept) for title, column in self.cells.items()}
        return LongTable(kept, self.lines[is_kept], self.separator)

    def listed(self, title: str, rows: np.ndarray) -> Column:
        cells = self.cells[title].take(rows).to_pylist()
        return list(zip(self.lines[rows].tolist(), cells, strict=True))

    def distinct(self, title: str) -> tuple[np.ndarray, Column]:
        """Each row's index among the distinct cells, and those with their first lines."""
        indices = self.cells[title].dictionary_encode().indices.to_numpy()
        return indices, self.listed(title, np.unique(indices, return_index=True)[1])

    def is_missing(
        self, title: str, also: Collection[str] = (), among_numbers: bool = True
    ) -> np.ndarray:
        column = self.cells[title]
        # Only the few cells that don't end in a digit, and spreadsheets' errors, are worth a look.
        is_odd = pc.invert(pc.ascii_is_decimal(pc.utf8_slice_codeunits(column, -1)))
        odd = column.filter(pc.or_(is_odd, pc.starts_with(column, "Err:"))).unique().to_pylist()
        words = [*(cell for cell in odd if columns.is_missing(cell, among_numbers)), *also]
        return _mask(pc.is_in(column, pa.array(words, pa.string())))

    def sample(self, title: str, is_present: np.ndarray) -> np.ndarray:
        """Rows from all over the column, among them some with each mark that it has."""
        marked = (_mask(pc.match_substring(self.cells[title], mark)) for mark in ".,")
        groups = (np.flatnonzero(is_present & chosen) for chosen in (True, *marked))
        return np.unique(np.concatenate([g[:: len(g) // _SAMPLED_CELLS + 1] for g in groups]))

    def numbers(self, titles: Sequence[str], missing: Sequence[str] = ()) -> dict[str, np.ndarray]:
        """Those of the columns that hold numbers, with NaN for a missing value.

        Args:
            missing: further words or numbers that stand for a missing value.
        """
        present = {title: ~self.is_missing(title, missing) for title in titles}
        rows = {title: self.sample(title, present[title]) for title in titles}
        marks = columns.decimal_marks({title: self.listed(title, rows[title]) for title in titles})
        read = functools.partial(columns.as_amounts, marks=marks, separator=self.separator)
        gaps = [float(word) for word in missing if re.fullmatch(r"[+-]?[0-9.]+(e.*)?", word)]
        found = {}
        for title in (title for title in titles if len(rows[title])):
            if (sampled := read(title, self.listed(title, rows[title]))) is None:
                continue
            values = self._plain_numbers(title, present[title])
            if values is None or not np.array_equal(values[rows[title]], sampled):
                own = self._replace(cells={title: self.cells[title]}).at(present[title])
                indices, cells = own.distinct(title)
                if (amounts := read(title, cells)) is None:
                    continue
                values = np.full(len(self.lines), np.nan)
                values[present[title]] = amounts[indices]
            found[title] = np.where(np.isin(values, gaps) | np.isinf(values), np.nan, values)
        return found

    def _plain_numbers(self, title: str, is_present: np.ndarray) -> np.ndarray | None:
        """Takes any point or comma for the decimal mark, which a sample must bear out."""
        column = pc.if_else(is_present, self.cells[title], None)
        if pc.any(pc.match_substring(column, ",")).as_py():
            if pc.any(pc.match_substring(column, ".")).as_py():
                return None
            column = pc.replace_substring(column, ",", ".")
        try:
            return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
