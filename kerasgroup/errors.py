"""The error for mistakes that a user can mend, and the commonest checks that raise it."""

import contextlib
import functools
import math
import numbers
from collections.abc import Callable, Collection, Iterator
from typing import Any

# Keras keeps seeds and counts as 32-bit integers.
MAX_SEED = MAX_STEPS = 2**31 - 1


class UsageError(ValueError):
    """Bad input or settings. Commands print the message without a traceback."""


@contextlib.contextmanager
def introduced(opening: str, *kinds: type[Exception]) -> Iterator[None]:
    """Reports an error of those kinds, by default a `UsageError`, after the opening words."""
    kinds = kinds or (UsageError,)
    try:
        yield
    except kinds as error:
        raise UsageError(f"{opening}: {error}") from error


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


# The settings that several classes take, and that a command checks before its slow imports.
SETTING_CHECKS: dict[str, Callable[[str, Any], None]] = {
    "batch_size": functools.partial(check_integer, maximum=65_536),
    "beta": check_number,
    "checkpoint_every": functools.partial(check_integer, maximum=MAX_STEPS),
    "devices": functools.partial(check_integer, maximum=64),
    "latent_dim": functools.partial(check_integer, maximum=1024),
    "learning_rate": functools.partial(check_number, allow_zero=False),
    "log_every": functools.partial(check_integer, maximum=MAX_STEPS),
    "seed": functools.partial(check_integer, minimum=0, maximum=MAX_SEED),
    "steps": functools.partial(check_integer, maximum=MAX_STEPS),
}


def check_settings(**settings: Any) -> None:
    for name, value in settings.items():
        SETTING_CHECKS[name](name, value)
