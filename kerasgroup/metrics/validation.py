"""Checks arrays of codes and factors, and splits them into training and test rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kerasgroup.errors import UsageError

MIN_SAMPLES = 10
MAX_COLUMNS = 1024
# A code that varies less is unused.
ACTIVE_VARIANCE = 0.01


class Split(NamedTuple):
    codes: np.ndarray
    factors: np.ndarray
    test_codes: np.ndarray
    test_factors: np.ndarray


def check_table(name: str, values: ArrayLike, min_samples: int = MIN_SAMPLES) -> np.ndarray:
    """A finite float64 array of shape (samples, columns)."""
    table = np.asarray(values)
    if table.dtype.kind not in "buif":
        raise UsageError(f"{name} must be numbers; got values of type {table.dtype}.")
    if table.ndim != 2 or not 0 < table.shape[1] <= MAX_COLUMNS:
        raise UsageError(
            f"{name} must have shape (samples, columns), with 1 to {MAX_COLUMNS} columns; "
            f"got {table.shape}. Samples come first."
        )
    if len(table) < min_samples:
        raise UsageError(
            f"{name} has too few samples: got shape {table.shape}, and need at least "
            f"{min_samples} rows. Samples come first."
        )
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise UsageError(f"{name} holds NaN or infinity, first in row {row}, column {column}.")
    return table.astype(np.float64)


def check_labelled(
    codes: ArrayLike, factors: ArrayLike, min_samples: int = MIN_SAMPLES
) -> tuple[np.ndarray, np.ndarray]:
    codes = check_table("codes", codes, min_samples)
    factors = check_table("factors", factors, min_samples)
    if len(codes) != len(factors):
        raise UsageError(f"There are {len(codes)} rows of codes and {len(factors)} of factors.")
    return codes, factors


def check_split(
    codes: ArrayLike,
    factors: ArrayLike,
    test_codes: ArrayLike | None,
    test_factors: ArrayLike | None,
    seed: int,
) -> Split:
    """The given split; with no test arrays, a random third of the rows is held out."""
    codes, factors = check_labelled(codes, factors)
    if test_codes is None and test_factors is None:
        test, train = np.split(
            np.random.default_rng(seed).permutation(len(codes)), [len(codes) // 3]
        )
        return Split(codes[train], factors[train], codes[test], factors[test])
    if test_codes is None or test_factors is None:
        raise UsageError("Give both test_codes and test_factors, or neither.")
    test_codes, test_factors = check_labelled(test_codes, test_factors, 1)
    if (test_codes.shape[1], test_factors.shape[1]) != (codes.shape[1], factors.shape[1]):
        raise UsageError(
            f"The training rows have {codes.shape[1]} codes and {factors.shape[1]} factors; the "
            f"test rows have {test_codes.shape[1]} and {test_factors.shape[1]}."
        )
    return Split(codes, factors, test_codes, test_factors)


def standardise(codes: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Scales by the mean and deviation of `like`; a constant code becomes zero."""
    varies = np.ptp(like, axis=0) > 0
    return (codes - like.mean(axis=0)) * varies / np.where(varies, like.std(axis=0), 1)
