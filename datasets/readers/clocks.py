"""The columns of a table that tell the time: dates, times of day, and counts of some unit."""

import calendar
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kerasgroup.datasets.readers.columns import fold
from kerasgroup.datasets.readers.long_tables import LongTable
from kerasgroup.errors import UsageError

_DAY = 86_400
_DATE = (
    r"(?:[a-z]{3,9},? )??(?P<a>\d{1,4}|[a-z]{3,9})[-/. ]+(?P<b>\d{1,2}|[a-z]{3,9})[-/., ]+"
    r"(?P<c>\d{4}|\d\d?)"
)
_TIME = (
    r"(?P<hours>\d{1,3})(?:[:.](?P<minutes>\d\d)[:.](?P<seconds>\d\d(?:[.,]\d+)?)|:(?P<short>\d\d"
    r"(?:[.,]\d+)?)) ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[+-]\d\d):?(?P<offset>\d\d)?)?"
)
_MOMENT = rf"(?i)^(?:{_DATE})?(?:^|$|t|[ ,_]+)(?:{_TIME})?$"
_MONTHS = {name.lower(): str(number) for number, name in enumerate(calendar.month_abbr) if name}
_UNITS = {
    "s|secs?|seconds?": 1.0,
    "ms|msecs?|millis|milliseconds?": 1e-3,
    "us|μs|micros|microseconds?": 1e-6,
    "ns|nanos|nanoseconds?": 1e-9,
    "min|mins|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
    "d|days?": float(_DAY),
}
_QUALIFIERS = "unix|utc|since|start|in"
_WORDS = f"time|times|timestamp|stamp|ts|t|datetime|date|elapsed|epoch|uptime|{_QUALIFIERS}"
# Seconds since 1970 that fall between 1995 and 2100.
_OUR_ERA = (8e8, 4.1e9)
# Spreadsheets count days from the end of 1899.
_SERIAL_OF_1970 = 25_569


class Clock(NamedTuple):
    """`seconds` count from 1970 if `is_dated`, and are NaN where a row has no time."""

    titles: list[str]
    seconds: np.ndarray
    is_dated: bool
    notes: Sequence[str] = ()
    is_time_of_day: bool = False


def is_moment(cell: str) -> bool:
    """True for a date, a time of day, or both."""
    return bool(re.search("[0-9]", cell) and re.fullmatch(_MOMENT, cell))


def unit_of(title: str) -> float | None:
    """In seconds, for a title such as `time`, `t_ms` or `Elapsed (min)`; None for any other."""
    words = re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)))
    units = [size for word in words for unit, size in _UNITS.items() if re.fullmatch(unit, word)]
    others = [word for word in words if re.fullmatch(_WORDS, word)]
    says_time = units or set(others) - set(_QUALIFIERS.split("|"))
    is_time = says_time and (len(units) + len(others) == len(words) or "timestamp" in words)
    return next(iter(units), 1.0) if is_time else None


def of_numbers(title: str, values: np.ndarray) -> Clock:
    """Dates as numbers show their unit by their size: 45361, 20240310, or a count since 1970."""
    usual = np.nanmedian(values)
    if "date" in fold(title) and _OUR_ERA[0] < _DAY * (usual - _SERIAL_OF_1970) < _OUR_ERA[1]:
        return Clock([title], np.round(_DAY * (values - _SERIAL_OF_1970), 3), True)
    if "date" in fold(title) and 1900_00_00 < usual < 2100_00_00:
        days = days_since_1970(values // 10_000, values // 100 % 100, values % 100)
        return Clock([title], _DAY * days, True)
    for unit in (1, 1e-3, 1e-6, 1e-9):
        if _OUR_ERA[0] < usual * unit < _OUR_ERA[1] and unit_of(title) in (None, 1, unit):
            return Clock([title], values * unit, True)
    return Clock([title], values * (unit_of(title) or 1), False)


def _number(parts: pa.StructArray, name: str) -> np.ndarray:
    """NaN where a part is absent. A month's name counts as its number."""
    encoded = pc.struct_field(parts, name).fill_null("").dictionary_encode()
    words = (word.replace(",", ".") or "nan" for word in encoded.dictionary.to_pylist())
    values = [float(_MONTHS.get(w[:3].lower(), "nan") if w[0].isalpha() else w) for w in words]
    return np.array(values)[encoded.indices.to_numpy()]


def days_since_1970(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """NaN where there is no such date."""
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    months = np.nan_to_num(12 * (year - 1970) + month - 1).astype(int).astype("M8[M]")
    first, following = ((months + i).astype("M8[D]").astype(int) for i in (0, 1))
    is_date = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(is_date & np.isfinite(year), first + day - 1, np.nan)


def _time_of_day(parts: pa.StructArray) -> np.ndarray:
    hours, minutes, seconds, short, zone, offset = (
        _number(parts, name) for name in ("hours", "minutes", "seconds", "short", "zone", "offset")
    )
    half = pc.utf8_lower(pc.struct_field(parts, "half").fill_null(""))
    is_morning, is_afternoon = (pc.equal(half, each).to_numpy(False) for each in ("am", "pm"))
    hours = np.where(is_morning | is_afternoon, hours % 12 + 12 * is_afternoon, hours)
    total = 3600 * hours + np.where(np.isnan(short), 60 * minutes + seconds, 60 * short)
    # Only seconds have fractions, so 1:02.5 starts with minutes.
    if np.any(short % 1 > 0):
        total = np.where(np.isnan(short), total, 60 * hours + short)
    return total - np.nan_to_num(3600 * zone + 60 * np.copysign(np.nan_to_num(offset), zone))


def _irregularity(seconds: np.ndarray) -> int:
    steps = np.diff(seconds[np.isfinite(seconds)])
    steps = steps[steps != 0]
    shares = steps / np.median(steps) if len(steps) else steps
    # A change of month or year in the wrong place makes a step far longer than any weekend.
    return int(np.sum((shares < 0) | ((shares > 5) & (np.abs(steps) > 20 * _DAY))))


def _dated(table: LongTable, title: str, parts: pa.StructArray, time: np.ndarray) -> Clock:
    """By whichever order of day and month all rows bear out."""
    a, b, c = (_number(parts, name) for name in "abc")
    is_month_named = any(map(str.isalpha, pc.struct_field(parts, "a").drop_null()[:9].tolist()))
    is_named = any(map(str.isalpha, pc.struct_field(parts, "b").drop_null()[:9].tolist()))
    orders = [(c, a, b)] if is_month_named else [(c, b, a)] if is_named else [(c, b, a), (c, a, b)]
    if np.nanmax(a) > 31:
        orders = [(a, b, c)]
    readings = [_DAY * days_since_1970(*order) + np.nan_to_num(time) for order in orders]
    is_given = pc.not_equal(pc.struct_field(parts, "a").fill_null(""), "").to_numpy(False)
    faults = [np.flatnonzero(np.isnan(each) & is_given) for each in readings]
    valid = [each for each, rows in zip(readings, faults, strict=True) if not len(rows)]
    if not valid:
        ((line, cell),) = table.listed(title, min(faults, key=len)[:1])
        raise UsageError(f"line {line} has {cell!r} for {title}, which is no date.")
    best, *others = sorted(valid, key=_irregularity)
    as_likely = [each for each in others if _irregularity(each) == _irregularity(best)]
    doubt = f"dates of {title} could have the day or the month first"
    if any(np.nanstd(other - best) > 1 for other in as_likely):
        raise UsageError(f"the {doubt}. Write them as 2024-12-31.")
    is_guessed = any(np.nanmax(np.abs(other - best)) for other in as_likely)
    return Clock([title], best, True, [f"The {doubt}, and are named day first."] * is_guessed)


def _parts(table: LongTable, title: str, follows_a_date: bool) -> pa.StructArray:
    column = table.cells[title]
    parts = pc.extract_regex(column, _MOMENT)
    # 18.00.00 looks like a date too.
    if any(re.fullmatch(r"\d\d?\.\d\d\.\d\d", cell) for cell in column[:9].to_pylist()):
        day, month = (_number(parts, name) for name in "ab")
        if follows_a_date or np.any((day == 0) | (month == 0) | (month > 12)):
            parts = pc.extract_regex(column, _MOMENT.replace(f"(?:{_DATE})?", f"(?:{_DATE})??"))
    unread = np.flatnonzero(parts.is_null().to_numpy(False) & ~table.is_missing(title))
    for line, cell in table.listed(title, unread[:1]):
        raise UsageError(f"line {line} has {cell!r} for {title}, which is no date or time.")
    return parts


def of_moments(table: LongTable) -> Clock | None:
    """From a column of dates, of times of day, or of both; or from one of each."""
    titles = []
    for title, column in table.cells.items():
        cells = list(
            filter(None, column[:: len(column) // 20 + 1].to_pylist() if len(column) else [])
        )
        if 2 * sum(map(is_moment, cells)) > len(cells):
            titles.append(title)
    if not titles:
        return None
    parts = {}
    dated: list[str] = []
    for title in titles:
        parts[title] = _parts(table, title, bool(dated))
        dated += [title] * bool(np.isfinite(_number(parts[title], "c")).any())
    times = (_time_of_day(parts[title]) for title in (*dated[:1], *titles))
    time = next((each for each in times if np.isfinite(each).any()), np.zeros(len(table.lines)))
    if dated:
        return _dated(table, dated[0], parts[dated[0]], time)._replace(titles=titles)
    is_known = np.isfinite(time)
    # Past midnight.
    time[is_known] += _DAY * np.cumsum(np.diff(time[is_known], prepend=0) < -_DAY / 2)
    return Clock(titles, time, False, is_time_of_day=True)


def joined(found: Sequence[Clock]) -> Clock | None:
    """A day with its time of day; or else the finest of them."""
    days = [each for each in found if each.is_dated and not np.any(each.seconds % _DAY > 0)]
    for day, other in itertools.product(days, found):
        # A spreadsheet's time of day is a fraction.
        is_fraction = np.nanmax(other.seconds) < 1 and np.nanmin(other.seconds) >= 0
        if other.is_time_of_day or is_fraction:
            time = (
                other.seconds % _DAY if other.is_time_of_day else np.round(_DAY * other.seconds, 3)
            )
            return day._replace(titles=day.titles + other.titles, seconds=day.seconds + time)
    return max(found, key=lambda each: np.count_nonzero(np.diff(each.seconds) > 0), default=None)
