"""CSV files that list pairs of images, or images with their factors."""

import collections
import functools
import os
import re
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from kerasgroup.datasets.readers import columns, csv_rows, images
from kerasgroup.datasets.readers.columns import Factors, fold
from kerasgroup.datasets.readers.csv_rows import Column, Row
from kerasgroup.errors import UsageError, introduced

_TITLE_OF_FILES = re.compile(r"file|path|im(a?ge?)?\b|image|img|frame|picture|photo|first", re.I)
_SNIFFED_CHARACTERS = 100_000


class Table(NamedTuple):
    """`files` and `names` have an entry an image; `pairs` holds indices into them."""

    files: list[Path]
    names: list[str]
    notes: list[str]
    pairs: np.ndarray | None = None
    factors: Factors = Factors()


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(images.SUFFIXES)


def lists_images(path: Path) -> bool:
    """Whether one of the first lines names an image file, and not just a title above numbers."""
    with introduced(f"Cannot use {path}"):
        lines = list(filter(str.strip, csv_rows.text_of(path, _SNIFFED_CHARACTERS).splitlines()))
    endings = "|".join(map(re.escape, images.SUFFIXES))
    naming = sum(bool(re.search(rf"(?i)({endings})\b", line)) for line in lines)
    return naming > len(lines) / 10


def _pattern(file_name: str) -> str:
    return re.sub(r"[0-9]+", "#", file_name.rpartition(".")[0] or file_name)


def _resembles_data(row: Row, rows: list[Row]) -> bool:
    """Whether a row that names no image is one of the data, and no header or row of units."""
    if [cell for cell in row.cells if cell] == list(map(str, range(sum(map(bool, row.cells))))):
        return False  # The titles that pandas gives.
    alike = []
    for index, (cell, below) in enumerate(zip(row.cells, rows[0].cells, strict=False)):
        if _is_image(below):
            is_file = "." in cell or re.search("[0-9]", cell)
            if is_file and _pattern(cell) == _pattern(below):
                return True
        elif cell:
            is_known = any(other.cells[index : index + 1] == [cell] for other in rows)
            alike.append(is_known or (columns.is_number(cell) and columns.is_number(below)))
    return bool(alike) and sum(alike) > len(alike) / 2


def _header_and_rows(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The header, which may be empty, and the rows from the first that names an image."""
    start = next((i for i, row in enumerate(rows) if any(map(_is_image, row.cells))), None)
    if start is None:
        raise UsageError(f"no cell names an image file ({', '.join(images.SUFFIXES)}).")
    above = rows[:start]
    rows = rows[start:]
    # Tables that were joined repeat their header.
    titles = {tuple(row.cells) for row in above}
    rows = [row for row in rows if tuple(row.cells) not in titles]
    if above and _resembles_data(last := above[-1], rows):
        raise UsageError(f"line {last.line} names no image file: {', '.join(last.cells)[:80]}")
    wide = [row.cells for row in above if sum(map(bool, row.cells)) > 1]
    # A title above the header, or a row of units below it, has fewer distinct cells.
    return max(reversed(wide), key=lambda cells: len(set(cells) - {""}), default=[]), rows


def _finder(folder: Path) -> Callable[[str], Path | None]:
    """Finds a file as another system spelled it: slashes, letter case, accents, drive letter."""

    @functools.cache
    def listing(place: Path) -> dict[str, list[str]]:
        spellings = collections.defaultdict(list)
        for name in os.listdir(place) if place.is_dir() else ():
            spellings[fold(name)].append(name)
        return spellings

    def follow(parts: tuple[str, ...]) -> Path | None:
        place = folder
        for part in parts:
            found = [part] if part == ".." else listing(place).get(fold(part), [])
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


def _locate(cells: Column, folder: Path) -> list[Path]:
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


def _of_images(table: list[Column]) -> list[int]:
    """The indices of the columns of image files."""
    counts = [sum(_is_image(cell) for _, cell in column) for column in table]
    chosen = [index for index, count in enumerate(counts) if count >= len(table[0]) / 2]
    if len(chosen) not in (1, 2):
        raise UsageError(
            f"it has {len(chosen)} columns of image files, from line {table[0][0][0]} on. Give "
            "two for pairs, or one beside columns of factors."
        )
    for index in set(range(len(table))) - set(chosen):
        for line, cell in table[index]:
            if _is_image(cell):
                raise UsageError(f"line {line} has {cell} outside the columns of image files.")
    return chosen


def _titles(header: list[str], table: list[Column], of_files: int, notes: list[str]) -> list[str]:
    """The header over its columns. R writes no title over a column of row names."""
    if header and len(header) == len(table) - 1:
        names_rows = len({cell for _, cell in table[0]}) == len(table[0])
        is_in_place = of_files < len(header) and _TITLE_OF_FILES.search(header[of_files])
        if names_rows and not is_in_place:
            notes.append("The header is one title short, so the first column is taken to lack it.")
            return ["", *header]
    return header


def _read(path: Path) -> Table:
    every_row, separator = csv_rows.read(path, _is_image)
    header, rows = _header_and_rows(every_row)
    table = csv_rows.as_columns(rows, len(header))
    chosen = _of_images(table)
    cells = [cell for row in zip(*(table[index] for index in chosen), strict=True) for cell in row]
    paths = _locate(cells, path.parent)
    files = paths if len(chosen) == 1 else list(dict.fromkeys(paths))
    names = [Path(os.path.relpath(file, path.parent)).as_posix() for file in files]
    if len(chosen) == 2:
        row_of = {file: row for row, file in enumerate(files)}
        return Table(files, names, [], np.reshape([row_of[file] for file in paths], (-1, 2)))
    notes: list[str] = []
    titled = csv_rows.by_title(_titles(header, table, chosen[0], notes), table)
    titled = {title: column for title, column in titled.items() if column is not table[chosen[0]]}
    return Table(files, names, notes, None, columns.as_factors(titled, separator, notes))


def read(path: Path) -> Table:
    with introduced(f"Cannot use {path}"):
        return _read(path)
