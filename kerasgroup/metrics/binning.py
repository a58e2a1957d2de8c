"""Which factors are classes and which are quantities, and cutting values into bins."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from kerasgroup.errors import UsageError, check_integer
from kerasgroup.metrics.validation import Split

BINS = 20
MAX_CLASSES = 1000
# The indices of factors that are quantities although their values don't show it.
Declared = Sequence[int]


def equal_widths(table: np.ndarray) -> np.ndarray:
    """Each column's index among 20 equal-width bins between its extremes, as published."""
    edges = np.linspace(table.min(axis=0), table.max(axis=0), BINS + 1)[1:-1]
    return np.stack([np.digitize(*column) for column in zip(table.T, edges.T, strict=True)], 1)


def equal_counts(table: np.ndarray, bins: int = BINS) -> np.ndarray:
    """Each column's index among bins of equal counts, which no outlier or long tail can empty."""
    return ((rankdata(table, axis=0) - 0.5) * bins // len(table)).astype(int)


def are_quantities(factors: np.ndarray, declared: Declared = ()) -> np.ndarray:
    """For each factor: whether it has fractions and over 20 values, or is declared to be one."""
    found = (factors != np.rint(factors)).any(axis=0)
    found[found] = [len(np.unique(factor)) > BINS for factor in factors.T[found]]
    for index in declared:
        check_integer("Each of quantities", index, 0, len(found) - 1)
        found[index] = True
    return found


def kinds(is_quantity: np.ndarray) -> list[str]:
    return ["quantity" if each else "classes" for each in is_quantity]


def to_classes(factors: np.ndarray, is_quantity: np.ndarray, bins: int = BINS) -> np.ndarray:
    """Each factor as class indices; a quantity is binned."""
    binned = np.where(is_quantity, equal_counts(factors, bins), factors)
    classes = np.stack([np.unique(each, return_inverse=True)[1] for each in binned.T], axis=1)
    if classes.max() >= MAX_CLASSES:
        index = classes.max(axis=0).argmax()
        raise UsageError(
            f"Factor {index} has {classes.max() + 1:,} distinct whole values, past the limit of "
            f"{MAX_CLASSES:,} classes. If it is a quantity, say so with quantities={index}."
        )
    return classes


def with_classes(split: Split, declared: Declared = ()) -> tuple[Split, np.ndarray]:
    """The split with one numbering of classes across all its rows; and which were quantities."""
    factors = np.concatenate([split.factors, split.test_factors])
    count = len(split.factors)
    is_quantity = are_quantities(factors, declared)
    classes = to_classes(factors, is_quantity)
    return split._replace(factors=classes[:count], test_factors=classes[count:]), is_quantity
