"""Scores built on the mutual information between binned codes and factors."""

from typing import Any

import numpy as np
from scipy.special import entr

from kerasgroup.errors import UsageError
from kerasgroup.metrics.validation import check_labelled, to_bins, to_classes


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


def mig(codes: Any, factors: Any) -> dict[str, Any]:
    """The mutual information gap (Chen et al., 2018): does one code alone hold each factor?

    Args:
        codes: (samples, codes).
        factors: (samples, factors); classes or continuous values.

    Returns:
        `score`, `per_factor`, and `mutual_information` of shape (codes, factors) in nats.
    """
    codes, factors = check_labelled(codes, factors)
    classes = to_classes(factors)
    if (constant := np.flatnonzero(np.ptp(classes, axis=0) == 0)).size:
        raise UsageError(f"Factor {constant[0]} has one value in all rows. Drop that column.")
    information = mutual_information_matrix(to_bins(codes), classes)
    gaps = top_two_gaps(information) / entropies(classes)
    return {
        "score": float(gaps.mean()),
        "per_factor": gaps.tolist(),
        "mutual_information": information.tolist(),
    }


def modularity(codes: Any, factors: Any) -> dict[str, Any]:
    """Modularity (Ridgeway and Mozer, 2018): does each code inform on one factor alone?

    Returns:
        `score` and `per_code`. A code with no information scores zero.
    """
    codes, factors = check_labelled(codes, factors)
    squares = mutual_information_matrix(to_bins(codes), to_classes(factors)) ** 2
    largest = squares.max(axis=1)
    others = max(factors.shape[1] - 1, 1)
    spill = (squares.sum(axis=1) - largest) / (np.where(largest > 0, largest, 1) * others)
    per_code = np.where(largest > 0, 1 - spill, 0)
    return {"score": float(per_code.mean()), "per_code": per_code.tolist()}
