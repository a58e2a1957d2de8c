"""The order of frames, from the numbers in their names."""

import datetime
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

# A dash after a letter or digit is a hyphen, and 2026.1.15 is no decimal.
_SIGN = r"(?:(?<![^_=( ])-)?"
_DECIMAL = r"(?<![0-9][.,])(?<![0-9])[0-9]{1,40}(?:[.,][0-9]+)?(?:e[-+][0-9]{1,3})?(?![.,]?[0-9])"
_COUNTERS = re.compile(rf"({_SIGN}[0-9]+)")
_DECIMALS = re.compile(rf"({_SIGN}(?:{_DECIMAL}|[0-9]+))")
_FRACTION = re.compile(r"[0-9][.,]([0-9]+)")
_DATE = re.compile(r"(?<![0-9])([0-9]{1,2})([-._])([0-9]{1,2})\2((?:19|20)[0-9]{2})(?![0-9])")


class Order(NamedTuple):
    """`doubt` says why another order is as likely, if one is."""

    names: list[str]
    doubt: str | None = None


def _key(pattern: re.Pattern[str], stem: str) -> list[Any]:
    parts: list[Any] = pattern.split(stem)
    parts[1::2] = [int(x) if x.isdecimal() else Decimal(x.replace(",", ".")) for x in parts[1::2]]
    return parts


def _sorted(stems: dict[str, str], pattern: re.Pattern[str]) -> list[str]:
    return sorted(stems, key=lambda name: (_key(pattern, stems[name]), name))


def _either(first: list[str], second: list[str], readings: str) -> Order:
    for one, other in zip(first, second, strict=True):
        if one != other:
            return Order(first, f"{one} and {other} come in either order, {readings}")
    return Order(first)


def _by_numbers(stems: dict[str, str]) -> Order:
    fractions = set(_FRACTION.findall("/".join(stems.values())))
    as_decimals = _sorted(stems, _DECIMALS)
    # Decimals of varying length don't end in 0, but the second of two counters may.
    if not any(len(digits) > 1 and digits.endswith("0") for digits in fractions):
        return Order(as_decimals)
    as_counters = _sorted(stems, _COUNTERS)
    distinct = [len({tuple(_key(p, s)) for s in stems.values()}) for p in (_DECIMALS, _COUNTERS)]
    if distinct[0] < distinct[1]:
        return Order(as_counters)  # Both 1.1 and 1.10 are there.
    return _either(as_decimals, as_counters, "as decimals or as two counters")


def _with_year_first(stems: dict[str, str], day: int, month: int) -> dict[str, str] | None:
    """None if that reading makes one of the dates impossible."""

    def spelled(found: re.Match[str]) -> str:
        return datetime.date(int(found[4]), int(found[month]), int(found[day])).isoformat()

    try:
        return {name: _DATE.sub(spelled, stem) for name, stem in stems.items()}
    except ValueError:
        return None


def _stem(name: str) -> str:
    stem, _, ending = name.casefold().rpartition(".")
    return stem if stem and not ending[:1].isdecimal() else name.casefold()


def of(names: Sequence[str]) -> Order:
    """Whatever the letter case or ending: 2 before 10, 0.25 before 0.5, -2 before -1."""
    stems = {name: _stem(name) for name in names}
    if not all(map(_DATE.search, stems.values())):
        return _by_numbers(stems)
    readings = [_with_year_first(stems, 1, 3), _with_year_first(stems, 3, 1)]
    first, *other = [_by_numbers(each) for each in readings if each] or [_by_numbers(stems)]
    if first.doubt or not other:
        return first
    return _either(first.names, other[0].names, "with the day or with the month first")


def doubt(names: Sequence[str]) -> str | None:
    """That of `of`, without sorting where there can be none."""
    joined = "/".join(names)
    return of(names).doubt if _FRACTION.search(joined) or _DATE.search(joined) else None


def counter(names: Sequence[str]) -> list[int] | None:
    """The one small whole number that the names differ in, if they differ in nothing else."""
    first, last = (re.split("([0-9]+)", name) for name in (names[0], names[-1]))
    place = next((i for i, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), 0)
    before = "".join(first[:place])
    after = "".join(first[place + 1 :])
    middles = [name.removeprefix(before).removesuffix(after) for name in names]
    if not all(map(str.isdecimal, middles)):
        return None
    numbers = list(map(int, middles))
    # Larger ones may be times of day, which skip from 59 to 100.
    return numbers if max(numbers) < 100_000 else None
