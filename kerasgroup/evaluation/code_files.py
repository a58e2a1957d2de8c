"""Files of codes: what `encode` writes and `evaluate --codes` reads."""

import csv
import itertools
import re
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.datasets import Source
from kerasgroup.datasets.readers import columns, csv_rows, npz, ordering
from kerasgroup.errors import UsageError, introduced
from kerasgroup.utils import files

SUFFIXES = (".npz", ".csv")
_WRITTEN = {"codes", "names", "factors", "factor_names", "factor_labels", "clips"}
_READ = ("codes", "factors", "train_codes", "train_factors", "test_codes", "test_factors")
_CODE_TITLE = re.compile(r"code_[0-9]+", re.IGNORECASE)


def _header(count: int) -> list[str]:
    return ["name", *(f"code_{index}" for index in range(count))]


def is_ours(path: Path) -> bool:
    """Whether a file has just the arrays or columns that `write` gives it."""
    if path.suffix.lower() == ".csv":
        with path.open(newline="", encoding="utf-8", errors="replace") as stream:
            titles = next(csv.reader([stream.readline(1 << 16)]), [])
        return len(titles) > 1 and titles == _header(len(titles) - 1)
    try:
        held = npz.headers(path).keys()
    except UsageError:
        return False
    has_factors = {"factors", "factor_names"} <= held <= _WRITTEN
    return held == {"codes", "names"} or (has_factors and {"codes", "names"} <= held)


def write(path: Path, codes: np.ndarray, source: Source) -> None:
    names = map(source.name_of, range(len(source)))
    if path.suffix.lower() == ".csv":
        lines = ([name, *code] for name, code in zip(names, codes, strict=True))
        files.write_csv(path, itertools.chain([_header(codes.shape[1])], lines))
        return
    arrays: dict[str, Any] = {"codes": codes, "names": list(names)}
    if source.factor_names:
        factors = source.factor_values(np.arange(len(source)))
        arrays |= {"factors": factors, "factor_names": source.factor_names}
        if source.clips is not None:
            arrays["clips"] = source.clips
        if source.class_names:
            labels = [
                np.take(classes, column.astype(int)) if classes else column.astype(str)
                for classes, column in zip(
                    map(source.class_names.get, source.factor_names), factors.T, strict=True
                )
            ]
            arrays["factor_labels"] = np.stack(labels, axis=1)
    with files.atomic(path) as staged, staged.open("wb") as stream:
        np.savez(stream, **arrays)


def _read_table(path: Path, notes: list[str]) -> dict[str, Any]:
    """Any further columns, besides `name`, are factors."""
    rows, separator = csv_rows.read(path, columns.is_number)
    start = next((i for i, r in enumerate(rows) if any(map(_CODE_TITLE.fullmatch, r.cells))), None)
    if start is None:
        raise UsageError("it has no columns titled code_0, code_1 and so on.")
    header = rows[start].cells
    table = csv_rows.as_columns([r for r in rows[start:] if r.cells != header], len(header))
    titled = csv_rows.by_title(header, table)
    in_order = ordering.of(list(filter(_CODE_TITLE.fullmatch, header))).names
    of_codes = {title: titled.pop(title) for title in in_order}
    others = {title: column for title, column in titled.items() if title.lower() != "name"}
    factors = columns.as_factors(others, separator, notes)
    codes = columns.as_numbers(of_codes, separator)
    return {"codes": codes, "factors": factors.values, "factor_names": factors.names}


def read(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The arguments of `Representation.from_arrays`, and notes on the reading."""
    notes: list[str] = []
    if path.suffix.lower() in csv_rows.SUFFIXES:
        with introduced(f"Cannot use {path}"):
            return _read_table(path, notes), notes
    held = npz.read_arrays(path, (*_READ, "factor_names", "clips"))
    arrays = {key.removeprefix("train_"): array for key, array in held.items()}
    if "codes" not in arrays:
        raise UsageError(f"{path} has no array named `codes` or `train_codes`.")
    if unused := npz.headers(path).keys() - held.keys() - _WRITTEN:
        notes.append(f"Not used: {', '.join(sorted(unused))}.")
    return arrays, notes
