"""The mutual information between binned codes and factors."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from kerasgroup.errors import UsageError
from kerasgroup.metrics import binning
from kerasgroup.metrics.validation import check_labelled

# Of a factor's entropy: what an unrelated code may seem to hold, for quantities and for classes.
_CHANCE_OF_QUANTITY = 0.05
_CHANCE_OF_CLASSES = 0.15
_FEWEST_BINS = 5


class Information(NamedTuple):
    """`matrix` is (codes, factors), in nats. `how` says how each factor was taken."""

    matrix: np.ndarray
    entropies: np.ndarray
    rows_needed: int
    how: dict[str, Any]


def entropies(classes: np.ndarray) -> np.ndarray:
    """The plug-in entropy of each column of class indices, in nats."""
    return np.array([entr(np.bincount(column) / len(column)).sum() for column in classes.T])


def mutual_information_matrix(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """I(left column i; right column j) in nats, for class indices."""
    joint = np.stack([entropies(column[:, None] * (right.max() + 1) + right) for column in left.T])
    information = entropies(left)[:, None] + entropies(right) - joint
    # Rounding would leave a constant code a trace of information, and modularity a ratio of it.
    return np.where(information > 1e-12, information, 0)


def top_two_gaps(matrix: np.ndarray) -> np.ndarray:
    """Each column's largest entry less its second, which is zero if there is one row."""
    ordered = np.sort(matrix, axis=0)
    return ordered[-1] - (ordered[-2] if len(matrix) > 1 else 0)


def _rows_needed(code_bins: int, classes: int, chance: float) -> int:
    """Unrelated columns show (a - 1)(b - 1) / 2n nats on average."""
    return math.ceil((code_bins - 1) * (classes - 1) / (2 * chance * math.log(max(classes, 2))))


def between(codes: ArrayLike, factors: ArrayLike, quantities: binning.Declared = ()) -> Information:
    """For a quantity, both it and the codes get bins of equal counts: 20, or fewer for few rows."""
    codes, factors = check_labelled(codes, factors)
    is_quantity = binning.are_quantities(factors, quantities)
    needs = {
        n: _rows_needed(n, n, _CHANCE_OF_QUANTITY) for n in range(_FEWEST_BINS, binning.BINS + 1)
    }
    bins = max((n for n, rows in needs.items() if rows <= len(codes)), default=_FEWEST_BINS)
    classes = binning.to_classes(factors, is_quantity, bins)
    by_width = binning.equal_widths(codes)
    matrix = mutual_information_matrix(by_width, classes)
    if is_quantity.any():
        by_count = binning.equal_counts(codes, bins)
        matrix[:, is_quantity] = mutual_information_matrix(by_count, classes[:, is_quantity])
    filled = max(len(np.unique(code)) for code in by_width.T)
    needed = max(
        needs[_FEWEST_BINS] if binned else _rows_needed(filled, count, _CHANCE_OF_CLASSES)
        for binned, count in zip(is_quantity, classes.max(axis=0) + 1, strict=True)
    )
    how = {"factor_kinds": binning.kinds(is_quantity)} | (
        {"bins": bins} if any(is_quantity) else {}
    )
    return Information(matrix, entropies(classes), needed, how)


def shortage(found: Information, rows: int) -> str | None:
    """Why so few rows give no trustworthy score, if they don't."""
    if rows >= found.rows_needed:
        return None
    return (
        f"on {rows:,} rows unrelated codes seem to hold much of a factor; "
        f"at least {found.rows_needed:,} rows are needed"
    )


def trusted(
    name: str, codes: ArrayLike, factors: ArrayLike, quantities: binning.Declared
) -> Information:
    found = between(codes, factors, quantities)
    if why := shortage(found, np.shape(codes)[0]):
        raise UsageError(f"Cannot compute {name}: {why}.")
    return found
