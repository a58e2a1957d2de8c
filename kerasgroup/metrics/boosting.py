"""Gradient-boosted trees that match scikit-learn's default classifier, faster and stably."""

import concurrent.futures
from collections.abc import Callable
from typing import Any

import numpy as np

from kerasgroup.metrics import tree_kernel
from kerasgroup.utils import environment

STAGES = 100
# Below this many (row, class) cells, handing work to threads costs more than it saves.
_CELLS_WORTH_THREADS = 20_000


class BoostedTrees:
    """`sklearn.ensemble.GradientBoostingClassifier()` at its defaults, with two differences.

    A leaf's Newton step is capped, and codes that split equally well share the importance.

    Args:
        threads: how many to use; by default one a core. The result does not depend on it.
    """

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or environment.usable_cores()

    def fit(self, codes: np.ndarray, targets: np.ndarray) -> "BoostedTrees":
        self.classes_, labels, counts = np.unique(targets, return_inverse=True, return_counts=True)
        trees = (STAGES, len(counts))
        self._log_prior = np.log(counts / len(labels))
        self._trees = (
            np.zeros((*trees, tree_kernel.SPLITS), np.int64),
            np.full((*trees, tree_kernel.SPLITS), np.inf),
            np.zeros((*trees, tree_kernel.LEAVES)),
        )
        sorted_codes = tree_kernel.sort_codes(codes)
        odds = np.repeat(counts[:, None] / len(labels), len(labels), axis=1)
        importance = np.zeros((len(counts), codes.shape[1]))
        with concurrent.futures.ThreadPoolExecutor(self.threads) as pool:
            for stage in zip(*self._trees, strict=True):
                state = (sorted_codes, labels, odds, 1 / odds.sum(axis=0), *stage, importance)
                self._over_classes(pool, len(labels), tree_kernel.grow_trees, *state)
        total = importance.sum()
        self.feature_importances_ = importance.sum(axis=0) / (total or 1)
        return self

    def predict(self, codes: np.ndarray) -> np.ndarray:
        values = np.ascontiguousarray(codes.T, np.float32)
        scores = np.repeat(self._log_prior[:, None], len(codes), axis=1)
        with concurrent.futures.ThreadPoolExecutor(self.threads) as pool:
            kernel = tree_kernel.add_tree_scores
            self._over_classes(pool, len(codes), kernel, values, *self._trees, scores)
        return self.classes_[scores.argmax(axis=0)]

    def _over_classes(
        self, pool: concurrent.futures.Executor, rows: int, kernel: Callable[..., None], *args: Any
    ) -> None:
        """Calls `kernel(classes, *args)` on one share of the classes a thread."""
        count = len(self.classes_)
        shares = min(self.threads, count) if rows * count >= _CELLS_WORTH_THREADS else 1
        own, *others = (np.arange(first, count, shares) for first in range(shares))
        jobs = [pool.submit(kernel, classes, *args) for classes in others]
        kernel(own, *args)
        for job in jobs:
            job.result()
