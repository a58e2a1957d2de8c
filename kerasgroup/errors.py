"""The error for mistakes that a user can mend, and the commonest checks that raise it."""

import math
import numbers
from collections.abc import Collection
from typing import Any

# Keras keeps seeds as 32-bit integers.
MAX_SEED = 2**31 - 1


class UsageError(ValueError):
    """Bad input or settings. Commands print the message without a traceback."""


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise UsageError(f"Unknown {name} {value!r}. Choose from: {', '.join(map(str, choices))}.")


def check_integer(name: str, value: Any, minimum: int = 1, maximum: float = math.inf) -> None:
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_integer or not minimum <= value <= maximum:
        span = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise UsageError(f"{name} must be a whole number {span}; got {value!r}.")


def check_number(name: str, value: Any, *, allow_zero: bool = True) -> None:
    is_number = isinstance(value, int | float | numbers.Real) and not isinstance(value, bool)
    if not is_number or not 0 <= value < math.inf or (value == 0 and not allow_zero):
        bound = "of at least 0" if allow_zero else "above 0"
        raise UsageError(f"{name} must be a finite number {bound}; got {value!r}.")
