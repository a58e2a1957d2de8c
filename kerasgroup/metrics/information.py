"""Scores built on the mutual information between binned codes and factors."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from kerasgroup.errors import UsageError
from kerasgroup.metrics import binning
from kerasgroup.metrics.validation import check_labelled

# Of a factor's entropy: what an unrelated code may seem to hold, for quantities and for classes.
_CHANCE_OF_QUANTITY, _CHANCE_OF_CLASSES = 0.05, 0.15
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


def between(codes: Any, factors: Any, quantities: binning.Declared = ()) -> Information:
    """For a quantity, both it and the codes get bins of equal counts: 20, or fewer for few rows."""
    codes, factors = check_labelled(codes, factors)
    is_quantity = binning.are_quantities(factors, quantities)
    needs = {
        n: _rows_needed(n, n, _CHANCE_OF_QUANTITY) for n in range(_FEWEST_BINS, binning.BINS + 1)
    }
    bins = max((n for n, rows in needs.items() if rows <= len(codes)), default=_FEWEST_BINS)
    classes, by_width = binning.to_classes(factors, is_quantity, bins), binning.equal_widths(codes)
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


def _trusted(name: str, codes: Any, factors: Any, quantities: binning.Declared) -> Information:
    found = between(codes, factors, quantities)
    if why := shortage(found, len(codes)):
        raise UsageError(f"Cannot compute {name}: {why}.")
    return found


def mig(codes: Any, factors: Any, *, quantities: binning.Declared = ()) -> dict[str, Any]:
    """The mutual information gap (Chen et al., 2018): does one code alone hold each factor?

    Args:
        codes: (samples, codes).
        factors: (samples, factors). One with fractions and over 20 values is a quantity, and any
            other is classes.
        quantities: the indices of further factors that are quantities, such as counts.

    Returns:
        `score`, `per_factor`, `mutual_information` of shape (codes, factors) in nats, and
        `factor_kinds`.
    """
    found = _trusted("mig", codes, factors, quantities)
    if (constant := np.flatnonzero(found.entropies == 0)).size:
        raise UsageError(f"Factor {constant[0]} has one value in all rows. Drop that column.")
    gaps = top_two_gaps(found.matrix) / found.entropies
    return {
        "score": float(gaps.mean()),
        "per_factor": gaps.tolist(),
        "mutual_information": found.matrix.tolist(),
    } | found.how


def modularity(codes: Any, factors: Any, *, quantities: binning.Declared = ()) -> dict[str, Any]:
    """Modularity (Ridgeway and Mozer, 2018): does each code inform on one factor alone?

    Arguments are those of `mig`.

    Returns:
        `score` and `per_code`. A code with no information scores zero.
    """
    found = _trusted("modularity", codes, factors, quantities)
    squares = found.matrix**2
    largest = squares.max(axis=1)
    others = max(squares.shape[1] - 1, 1)
    spill = (squares.sum(axis=1) - largest) / (np.where(largest > 0, largest, 1) * others)
    per_code = np.where(largest > 0, 1 - spill, 0)
    return {"score": float(per_code.mean()), "per_code": per_code.tolist()} | found.how
