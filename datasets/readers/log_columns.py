"""What each column of a sensor log is: a channel, the time, a count of rows, or the trial."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kerasgroup.datasets.readers import clocks
from kerasgroup.datasets.readers.clocks import Clock
from kerasgroup.datasets.readers.columns import fold
from kerasgroup.datasets.readers.long_tables import LongTable
from kerasgroup.errors import UsageError

_TRIAL = re.compile(
    r"(trial|session|subject|participant|run|clip|episode|sequence|segment|recording|take|"
    r"experiment|device|user)[ _.-]?(id|no|nr|number|name|index)?\.?|id"
)
_INDEX = re.compile(
    r"(index|idx|frame|sample|row|step|tick|counter|packet|seq|line)[ _.-]?(id|no|nr|number|index)?"
    r"\.?|no\.?|nr\.?|n|i|#|id|unnamed: 0"
)
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
# Titles that say nothing else. Others, as T, may be a channel's.
_SURELY_TIME = re.compile(r"date|time|timestamp|time[ _]?[(\[]?m?s[)\]]?|seconds")
_TIME = "the time"
_COUNT = "a count of rows"
_IN_ORDER = 0.9
_LEAST_ROWS_TO_JUDGE = 20


class Roles(NamedTuple):
    """
    Attributes:
        order: the rows by trial and time, where the file has them otherwise.
        trials: each trial column's cells.
        counter: a column that counts rows.
        others: for each title that is no channel's, what its column is.
    """

    order: np.ndarray
    trials: dict[str, np.ndarray]
    clock: Clock | None
    counter: np.ndarray | None
    others: dict[str, str]


def _steps(values: np.ndarray, trial: np.ndarray) -> np.ndarray:
    """Within trials."""
    is_known = np.isfinite(values)
    return np.diff(values[is_known])[np.diff(trial[is_known]) == 0]


def _direction(steps: np.ndarray) -> int:
    """1 for a column that nearly only rises, -1 for one that falls, and else 0."""
    signs = np.sign(steps[steps != 0])
    share = signs.mean() if len(signs) else 0
    # A time may start again with each trial.
    return int(np.sign(share)) if (1 + abs(share)) / 2 >= _IN_ORDER else 0


def _trials(table: LongTable) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The trial columns, and a number for each row's combination of them."""
    cells = {}
    combined = np.zeros(len(table.lines), int)
    for title in (title for title in table.cells if _TRIAL.fullmatch(fold(title))):
        indices, distinct = table.distinct(title)
        if 2 * len(distinct) <= len(indices):
            # Spreadsheets may name a trial in its first row alone.
            names = np.array([cell for _, cell in distinct], object)
            named = np.maximum.accumulate(np.arange(len(indices)) * (names != "")[indices])
            cells[title] = names[indices[named]]
            combined = np.unique(combined * len(names) + indices[named], return_inverse=True)[1]
    return cells, combined


def _of_calendar(numbers: Mapping[str, np.ndarray]) -> Clock | None:
    titles = {fold(title): title for title in numbers if fold(title) in _CALENDAR}
    if not set(_CALENDAR[:3]) <= titles.keys():
        return None
    year, month, day, hour, minute, second = (
        numbers[titles[part]] if part in titles else np.zeros(1) for part in _CALENDAR
    )
    hours = 24 * clocks.days_since_1970(year, month, day) + hour
    return Clock(list(titles.values()), 60 * (60 * hours + minute) + second, True)


def _counts_evenly(values: np.ndarray, steps: np.ndarray) -> bool:
    if len(values) < _LEAST_ROWS_TO_JUDGE or not len(steps) or not (usual := np.median(steps)):
        return False
    return bool(
        np.mean(np.isclose(steps, usual, 0.01, 0)) >= _IN_ORDER and (steps * usual > 0).all()
    )


def _guess(title: str, values: np.ndarray, steps: np.ndarray, is_first: bool) -> str | None:
    """What a column of numbers is, if it is no channel."""
    is_ordered = bool(_direction(steps))
    is_strict = is_ordered and np.mean(steps != 0) >= _IN_ORDER
    is_named = clocks.unit_of(title) is not None and (is_strict if len(title) < 3 else is_ordered)
    if is_named or _SURELY_TIME.fullmatch(fold(title)):
        return _TIME
    if is_first and len(values) >= _LEAST_ROWS_TO_JUDGE and is_strict and (steps > 0).all():
        return _TIME if np.any(values % 1 > 0) else _COUNT
    is_index = is_ordered and _INDEX.fullmatch(fold(title))
    return _COUNT if is_index or _counts_evenly(values, steps) else None


def find(
    table: LongTable, written: Clock | None, numbers: Mapping[str, np.ndarray], named: Sequence[str]
) -> Roles:
    """
    Args:
        written: the table's dates and times of day.
        numbers: its columns of numbers.
        named: titles that are asked for as channels, and so are not guessed to be anything else.
    """
    trials, trial = _trials(table)
    is_interleaved = np.mean(np.diff(trial, prepend=0) != 0) > 0.5
    order = np.argsort(trial, kind="stable") if is_interleaved else np.arange(len(trial))
    found = list(filter(None, [written, _of_calendar(numbers)]))
    others = dict.fromkeys(trials, "the trial")
    others |= {title: _TIME for clock in found for title in clock.titles}
    counter = None
    for title, values in numbers.items():
        is_asked_for = fold(title) in map(fold, named) and not _SURELY_TIME.fullmatch(fold(title))
        if title in others or is_asked_for:
            continue
        steps = _steps(values[order], trial[order])
        if role := _guess(title, values, steps, title == next(iter(table.cells))):
            others[title] = role
        if role == _TIME:
            found.append(clocks.of_numbers(title, values))
        elif role == _COUNT and counter is None:
            counter = values
    clock = clocks.joined(found)
    if (times := clock.seconds if clock else counter) is not None:
        steps = _steps(times[order], trial[order])
        if clock and np.count_nonzero(steps) > _LEAST_ROWS_TO_JUDGE and not _direction(steps):
            line = table.lines[order[1:][np.diff(times[order]) < 0][0]]
            raise UsageError(
                f"{clock.titles[0]} runs back and forth, first at line {line}. Sort the rows by "
                "it, or rename it."
            )
        order = order[::-1] if _direction(steps) < 0 else order
    return Roles(order, trials, clock, counter, others)


def chosen(wanted: Sequence[str], usable: Sequence[str], others: Mapping[str, str]) -> list[str]:
    """The channels with those titles or patterns, in any letter case, in the order asked for."""
    titles: list[str] = []
    for name in wanted:
        every = [*usable, *others]
        named = [name] if name in every else [each for each in every if fold(each) == fold(name)]
        matches = named or [each for each in usable if fnmatch.fnmatchcase(fold(each), fold(name))]
        if not matches:
            listed = ", ".join(usable[:30]) + ", ..." * bool(usable[30:])
            raise UsageError(f"no column is called {name!r}. Its channels are: {listed}.")
        if matches[0] in others:
            raise UsageError(f"{matches[0]} holds {others[matches[0]]}, and can't be a channel.")
        titles += matches
    return list(dict.fromkeys(titles))
