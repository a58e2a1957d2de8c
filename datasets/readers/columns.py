"""The columns of a table as factors: numbers as people write them, or names."""

import collections
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kerasgroup.datasets.readers.csv_rows import Column
from kerasgroup.errors import UsageError

_GROUPING_SPACE = re.compile(r"(?<=[0-9])[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=[0-9]{3})")
_AMOUNT = re.compile(
    r"(?P<sign>[+-]?)(?P<currency>[$€£¥]?)\s*(?P<number>[+-]?[.,]?[0-9][0-9.,]*(?:e[+-]?[0-9]+)?)"
    r"\s*(?P<unit>(?:[^\W\d_]|[%‰°$€£¥/²³])*)",
    re.IGNORECASE,
)
# By decimal mark.
_NUMBERS = {
    point: re.compile(
        rf"[+-]?(([0-9]+|[1-9][0-9]{{0,2}}([{group}][0-9]{{3}})+)([{point}][0-9]*)?|[{point}][0-9]+)"
        r"(e[+-]?[0-9]+)?",
        re.IGNORECASE,
    )
    for point, group in (".,", ",.")
}
_MISSING = re.compile(
    r"|-+|\?|NA|\\N|<NA>|(?i:n/a|nan|null)|#(N/A|NV|[A-Z/0_]+[!?]|##+)|Err:[0-9]+"
)
_MISSING_NUMBERS = ("na", "none")
_NO_NUMBERS = (*_MISSING_NUMBERS, "nan", "inf", "infinity")


class Factors(NamedTuple):
    """`class_names` has, for each column of names, those of its classes in their order."""

    values: np.ndarray | None = None
    names: list[str] | None = None
    class_names: Mapping[str, Sequence[str]] = {}


class _Amount(NamedTuple):
    """`readings` has its value by each decimal mark that it may have been written with."""

    readings: dict[str, float]
    unit: str

    @property
    def is_unclear(self) -> bool:
        return len(set(self.readings.values())) > 1


def fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _amount(cell: str) -> _Amount | None:
    text = _GROUPING_SPACE.sub("", cell).replace("\N{MINUS SIGN}", "-")
    if not (found := _AMOUNT.fullmatch(text)):
        return None
    number = found["sign"] + found["number"]
    readings = {
        point: float(number.replace(group, "").replace(",", "."))
        for point, group in (".,", ",.")
        if _NUMBERS[point].fullmatch(number)
    }
    return _Amount(readings, fold(found["currency"] + found["unit"])) if readings else None


def is_amount(cell: str) -> bool:
    """True for a number, with a unit or without."""
    return _amount(cell) is not None


def is_number(cell: str) -> bool:
    return (amount := _amount(cell)) is not None and not amount.unit


def _decimal_mark(
    column: Column, amounts: Mapping[str, _Amount], marks: set[str], separator: str
) -> str | None:
    """For a column with cells such as 1.250, or None if nothing tells."""
    own = [amounts[cell] for _, cell in column]
    proven = {mark for amount in own if len(amount.readings) == 1 for mark in amount.readings}
    unclear = {cell for _, cell in column if amounts[cell].is_unclear}
    if proven:
        return proven.pop() if len(proven) == 1 else None
    if marks == {","} and separator != "," and all("," in cell for cell in unclear):
        return ","
    if any("," in cell for cell in unclear) or "," in marks:
        return None
    if separator == ";" and "." not in marks:
        return None
    # Nobody writes 500 beside 1.000 for one.
    has_whole = any(not amount.is_unclear for amount in own)
    return None if has_whole and any(re.search(r"\.[0-9]{2}0", cell) for cell in unclear) else "."


def _numbers(
    title: str, column: Column, amounts: Mapping[str, _Amount], marks: set[str], separator: str
) -> np.ndarray:
    unclear = next((each for each in column if amounts[each[1]].is_unclear), None)
    mark = unclear and _decimal_mark(column, amounts, marks, separator)
    if unclear and not mark:
        raise UsageError(
            f"line {unclear[0]} has {unclear[1]!r} for {title}, where the mark could be for "
            "decimals or thousands. Write numbers as 1234.5."
        )
    readings = (amounts[cell].readings for _, cell in column)
    return np.array([each.get(mark or ".", next(iter(each.values()))) for each in readings])


def as_classes(title: str, column: Column) -> tuple[np.ndarray, list[str]]:
    """Names, numbered alphabetically."""
    cells = [cell for _, cell in column]
    # Red and red are one colour, but A and a may be two glyphs.
    folded = [fold(cell).rstrip(".") if len(cell) > 1 else cell for cell in cells]
    known = set(folded)
    for (line, cell), name in zip(column, folded, strict=True):
        if '"' in name and name.replace('"', "") in known:
            raise UsageError(f"line {line} has a stray quote in {cell!r} for {title}.")
    _, firsts, indices = np.unique(folded, return_index=True, return_inverse=True)
    return indices, [cells[first] for first in firsts]


def _holds_amounts(title: str, column: Column, amounts: Mapping[str, _Amount]) -> bool:
    """False for names. A gap, or a few names among numbers, is an error."""
    found = [amounts.get(cell) for _, cell in column]
    units = [amount.unit for amount in found if amount]
    has_numbers = "" in units
    are_glyphs = not units and all(len(cell) == 1 for _, cell in column)
    for line, cell in column:
        is_missing = _MISSING.fullmatch(cell) and not are_glyphs
        if is_missing or (has_numbers and cell.lower() in _MISSING_NUMBERS):
            raise UsageError(f"line {line} has no value for {title} (it holds {cell!r}).")
    usual = collections.Counter(units or [""]).most_common(1)[0][0]
    odd = next(
        (each for each, x in zip(column, found, strict=True) if not x or x.unit != usual), None
    )
    if odd is None:
        return True
    # 1a and 1b are names, and so are 2d and 3rd among other words.
    are_labels = all(len(unit) == 1 and unit.isalpha() for unit in set(units))
    if len(units) <= len(column) / 2 or are_labels:
        return False
    among = f"numbers in {usual}" if usual else "plain numbers"
    raise UsageError(f"line {odd[0]} has {odd[1]!r} for {title}, among {among}.")


def _amounts(columns: Mapping[str, Column]) -> tuple[dict[str, _Amount], set[str]]:
    """The cells that are amounts, and the decimal marks that some of them prove."""
    cells = {cell for column in columns.values() for _, cell in column}
    amounts = {cell: amount for cell in cells if (amount := _amount(cell))}
    proofs = (amount.readings for amount in amounts.values() if len(amount.readings) == 1)
    return amounts, {mark for readings in proofs for mark in readings}


def as_numbers(columns: Mapping[str, Column], separator: str) -> np.ndarray:
    """Of shape (rows, columns)."""
    amounts, marks = _amounts(columns)
    for title, column in columns.items():
        for line, cell in column:
            if cell not in amounts or amounts[cell].unit:
                raise UsageError(f"line {line} has no number for {title} (it holds {cell!r}).")
    numbers = [_numbers(*each, amounts, marks, separator) for each in columns.items()]
    return np.stack(numbers, axis=1)


def as_factors(columns: Mapping[str, Column], separator: str, notes: list[str]) -> Factors:
    """Columns by title. One that only numbers the rows is left out, and added to `notes`."""
    amounts, marks = _amounts(columns)
    kept = {}
    class_names = {}
    for title, column in columns.items():
        names: list[str] = []
        if _holds_amounts(title, column, amounts):
            values = _numbers(title, column, amounts, marks, separator)
        else:
            values, names = as_classes(title, column)
        if len(np.unique(values)) == len(values) and (values == np.rint(values)).all():
            notes.append(f"{title} differs in every row, so it is taken as an ID and not used.")
            continue
        kept[title] = values
        if names:
            class_names[title] = names
        if names and all(re.search("[0-9]", name) for name in names):
            notes.append(f"{title} holds names, which are ordered as text: {', '.join(names[:4])}.")
    if not kept:
        return Factors()
    return Factors(np.stack(list(kept.values()), axis=1), list(kept), class_names)


def is_missing(cell: str, among_numbers: bool = True) -> bool:
    """Among names, "none" is one of them."""
    is_no_number = among_numbers and cell.lower().lstrip("+-") in _NO_NUMBERS
    return bool(_MISSING.fullmatch(cell)) or is_no_number


def decimal_marks(columns: Mapping[str, Column]) -> set[str]:
    """Those that some cell proves."""
    return _amounts(columns)[1]


def as_amounts(title: str, column: Column, marks: set[str], separator: str) -> np.ndarray | None:
    """The values of a column without gaps, or None if it holds names."""
    amounts, own_marks = _amounts({title: column})
    if not _holds_amounts(title, column, amounts):
        return None
    return _numbers(title, column, amounts, marks | own_marks, separator)
