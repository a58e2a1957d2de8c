"""CSV files that list pairs of images, or images with their factors, as spreadsheets save them."""

import collections
import csv
import functools
import io
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from kerasgroup.datasets.decoding import IMAGE_SUFFIXES
from kerasgroup.errors import UsageError

SUFFIXES = (".csv", ".tsv", ".txt")
MAX_BYTES = 1 << 29
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPING_SPACE = re.compile(r"(?<=[0-9])[\s'](?=[0-9]{3})")
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "-", "?")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    """`files` and `names` have an entry an image; `pairs` holds indices into them."""

    files: list[Path]
    names: list[str]
    notes: list[str]
    pairs: np.ndarray | None = None
    factors: np.ndarray | None = None
    factor_names: list[str] | None = None


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def _split(text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = (Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [row for row in rows if any(row.cells)]


def _rows(path: Path) -> tuple[list[str], list[Row]]:
    """The header, which may be empty, and the rows from the first that names an image."""
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"it is past the limit of {MAX_BYTES:,} bytes.")
    try:
        text = path.read_text(encoding="utf-8-sig")

        def fit(separator: str) -> tuple[int, int]:
            rows = [row.cells for row in _split(text[:20_000], separator) if len(row.cells) > 1]
            return sum(_is_image(cell) for cells in rows for cell in cells), len(rows)

        rows = _split(text, max(_SEPARATORS, key=fit))
    except UnicodeDecodeError as error:
        raise UsageError('it is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except csv.Error as error:
        raise UsageError(f"{error}. Look for a quote that is never closed.") from error
    start = next((i for i, row in enumerate(rows) if any(map(_is_image, row.cells))), None)
    if start is None:
        raise UsageError(f"no cell names an image file ({', '.join(IMAGE_SUFFIXES)}).")
    above = [row.cells for row in rows[:start] if sum(map(bool, row.cells)) > 1]
    # A title above the header, or a row of units below it, has fewer distinct cells.
    header = max(reversed(above), key=lambda cells: len(set(cells) - {""}), default=[])
    if len(above) > 1 and any(map(_NUMBER.fullmatch, above[-1])):
        raise UsageError(f"line {rows[start - 1].line} names no image file.")
    # Tables that were joined repeat their header.
    return header, [row for row in rows[start:] if row.cells != header]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _finder(folder: Path) -> Callable[[str], Path | None]:
    """Finds a file as another system spelled it: slashes, letter case, accents, drive letter."""

    @functools.cache
    def listing(place: Path) -> dict[str, list[str]]:
        spellings = collections.defaultdict(list)
        for name in os.listdir(place) if place.is_dir() else ():
            spellings[_fold(name)].append(name)
        return spellings

    def follow(parts: tuple[str, ...]) -> Path | None:
        place = folder
        for part in parts:
            found = [part] if part == ".." else listing(place).get(_fold(part), [])
            if part not in found and len(found) != 1:
                return None
            place /= part if part in found else found[0]
        return place

    def find(cell: str) -> Path | None:
        if os.path.isfile(exact := folder / os.path.expanduser(cell)):
            return exact
        written = PureWindowsPath(cell)
        # A Windows drive isn't here, so the longest end of its path that is beside the table.
        starts = range(1, len(written.parts)) if written.drive else [0]
        return next(filter(None, (follow(written.parts[start:]) for start in starts)), None)

    return find


def _locate(cells: list[tuple[int, str]], folder: Path) -> list[Path]:
    find = functools.cache(_finder(folder))
    missing = [(line, cell) for line, cell in cells if not _is_image(cell) or not find(cell)]
    if missing:
        line, cell = missing[0]
        fault = f"{cell}, which is not under {folder}" if _is_image(cell) else "no image file"
        more = f" {len(missing) - 1:,} more are missing." if missing[1:] else ""
        raise UsageError(f"line {line} names {fault}.{more}")
    paths = [Path(os.path.normpath(find(cell) or "")) for _, cell in cells]
    meant: dict[Path, PureWindowsPath] = {}
    for (line, cell), path in zip(cells, paths, strict=True):
        if cell[1:2] == ":" and meant.setdefault(path, PureWindowsPath(cell)) != PureWindowsPath(
            cell
        ):
            raise UsageError(f"line {line}: {cell} and {meant[path]} would both be {path}.")
    return paths


def _factor(name: str, cells: list[tuple[int, str]], has_decimal_commas: bool) -> np.ndarray:
    """A column's numbers, or its names numbered alphabetically."""
    values = [_GROUPING_SPACE.sub("", cell).replace("\N{MINUS SIGN}", "-") for _, cell in cells]
    is_number = [bool(_NUMBER.fullmatch(value)) for value in values]
    for (line, cell), numeric in zip(cells, is_number, strict=True):
        if not cell or (not numeric and cell.lower() in _MISSING and any(is_number)):
            raise UsageError(f"line {line} has no value for {name} (it holds {cell!r}).")
    if not all(is_number):
        if sum(is_number) > len(values) / 2:
            line, cell = cells[is_number.index(False)]
            raise UsageError(f"line {line} has {cell!r} for {name}, among plain numbers.")
        # Red and red are one colour, but A and a may be two glyphs.
        names = [_fold(value).rstrip(".") if len(value) > 1 else value for value in values]
        return np.unique(names, return_inverse=True)[1]
    marked = [value for value in values if "," in value or (has_decimal_commas and "." in value)]
    if marked and all(map(_GROUPED.fullmatch, marked)):
        raise UsageError(
            f"line {cells[values.index(marked[0])][0]} has {marked[0]!r} for {name}, where the "
            "mark could be for decimals or thousands. Write numbers as 1234.5."
        )
    return np.array([float(value.replace(",", ".")) for value in values])


def _read(path: Path) -> Table:
    header, rows = _rows(path)
    used = [max(i for i, cell in enumerate(row.cells) if cell) + 1 for row in rows]
    width = max(len(header), collections.Counter(used).most_common(1)[0][0])
    if max(used) > width:
        line = rows[int(np.argmax(used))].line
        raise UsageError(f"line {line} has {max(used)} values, and the others have {width}.")
    columns = [
        [(row.line, row.cells[index] if index < len(row.cells) else "") for row in rows]
        for index in range(width)
    ]
    of_images = [sum(_is_image(cell) for _, cell in each) >= len(rows) / 2 for each in columns]
    if sum(of_images) not in (1, 2):
        raise UsageError(
            f"it has {sum(of_images)} columns of image files. Give two for pairs, or one beside "
            "columns of factors."
        )
    chosen = [column for column, is_images in zip(columns, of_images, strict=True) if is_images]
    paths = _locate([cell for row in zip(*chosen, strict=True) for cell in row], path.parent)
    files = paths if len(chosen) == 1 else list(dict.fromkeys(paths))
    names = [Path(os.path.relpath(file, path.parent)).as_posix() for file in files]
    if len(chosen) == 2:
        row_of = {file: row for row, file in enumerate(files)}
        return Table(files, names, [], np.reshape([row_of[file] for file in paths], (-1, 2)))
    titles, factors, notes = [], [], []
    commas = any("," in cell and _NUMBER.fullmatch(cell) for row in rows for cell in row.cells)
    for index, column in enumerate(columns):
        title = header[index] if index < len(header) else ""
        if of_images[index] or not (title or any(cell for _, cell in column)):
            continue
        title = title or f"column_{index + 1}"
        values = _factor(title, column, commas)
        if len(np.unique(values)) == len(values) and (values == np.rint(values)).all():
            notes.append(f"{title} differs in every row, so it is taken as an ID and not used.")
        else:
            titles.append(title)
            factors.append(values)
    if not factors:
        return Table(files, names, notes)
    return Table(files, names, notes, None, np.stack(factors, axis=1), titles)


def read(path: Path) -> Table:
    try:
        return _read(path)
    except UsageError as error:
        raise UsageError(f"Cannot use {path}: {error}") from error
