"""The simplest codes of a sequence, to set beside learned ones: PCA and linear slow features."""

from collections.abc import Callable

import numpy as np
from sklearn.utils.extmath import randomized_svd

Encode = Callable[[np.ndarray], np.ndarray]
# Slow features of more components than this pick out single moments of a short recording.
_SLOW_FEATURE_COMPONENTS = 50
_LEAST_SPREAD = 1e-4


def _whitening(rows: np.ndarray, count: int) -> np.ndarray:
    _, lengths, axes = randomized_svd(rows - rows.mean(axis=0), count, random_state=0)
    kept = lengths > _LEAST_SPREAD * lengths[0]
    return axes[kept].T * np.sqrt(len(rows)) / lengths[kept]


def pca(rows: np.ndarray, count: int) -> Encode:
    """Up to `count` principal components of rows of shape (n, features), at unit variance."""
    centre = rows.mean(axis=0)
    matrix = _whitening(rows, count)
    return lambda others: (others - centre) @ matrix


def sfa(first: np.ndarray, second: np.ndarray, count: int) -> Encode:
    """Slow feature analysis (Wiskott and Sejnowski, 2002), from pairs of nearby rows.

    It gives up to `count` uncorrelated linear features of unit variance, the slowest first.
    """
    centre = first.mean(axis=0)
    whitening = _whitening(first, max(count, _SLOW_FEATURE_COMPONENTS))
    changes = (second - first) @ whitening
    matrix = whitening @ np.linalg.eigh(changes.T @ changes)[1][:, :count]
    return lambda others: (others - centre) @ matrix
