"""The classifiers that scores and tasks fit, and how several are fitted at once."""

import concurrent.futures
import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import threadpoolctl
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from kerasgroup.errors import check_choice
from kerasgroup.metrics.validation import Split
from kerasgroup.utils import environment, progress

BOOSTERS = ("fast", "sklearn")
_Result = TypeVar("_Result")


@contextlib.contextmanager
def protocol_solvers() -> Iterator[None]:
    """One BLAS thread a fit, and no warnings about limits that the protocol itself sets."""
    with warnings.catch_warnings(), threadpoolctl.threadpool_limits(1, "blas"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def in_threads(name: str, work: Callable[[Any], _Result], items: Sequence[Any]) -> list[_Result]:
    """Maps over all cores, with progress. The solvers release Python's lock."""
    pool = concurrent.futures.ThreadPoolExecutor(environment.usable_cores())
    try:
        with protocol_solvers():
            jobs = pool.map(work, items)
            return list(progress.bar(name, len(items), "fit", iterable=jobs, leave=False))
    finally:
        pool.shutdown(cancel_futures=True)


def fit(classifier: Any, codes: np.ndarray, targets: np.ndarray) -> Any:
    """Fits it, or a constant predictor where a small sample holds only one class."""
    return (classifier if np.ptp(targets) else DummyClassifier()).fit(codes, targets)


def accuracy(classifier: Any, codes: np.ndarray, targets: np.ndarray) -> float:
    return float(np.mean(classifier.predict(codes) == targets))


def accuracies(models: Sequence[Any], split: Split) -> tuple[list[float], list[float]]:
    """The training and the test accuracy of each factor's model."""

    def on(codes: np.ndarray, factors: np.ndarray) -> list[float]:
        return [accuracy(m, codes, targets) for m, targets in zip(models, factors.T, strict=True)]

    return on(split.codes, split.factors), on(split.test_codes, split.test_factors)


def boosted_trees(
    problems: Sequence[tuple[np.ndarray, np.ndarray]], booster: str, seed: int
) -> list[Any]:
    """A fitted booster for each (codes, targets)."""
    check_choice("booster", booster, BOOSTERS)
    if booster == "sklearn":
        return in_threads(
            "Boosting",
            lambda problem: fit(GradientBoostingClassifier(random_state=seed), *problem),
            problems,
        )
    from kerasgroup.metrics.boosting import BoostedTrees  # Numba is slow to import.

    # This booster spreads the classes of one problem over the cores.
    shown = progress.bar("Boosting", len(problems), "fit", iterable=problems, leave=False)
    return [BoostedTrees().fit(*problem) for problem in shown]


def tuned_logistic_regression(codes: np.ndarray, targets: np.ndarray) -> Any:
    """Picks C by five plain folds and refits. Unlike scikit-learn's, folds may lack classes."""
    strengths = np.logspace(-4, 4, 10)

    def along_path(fold: tuple[np.ndarray, np.ndarray]) -> list[float]:
        train, test = fold
        model = LogisticRegression(warm_start=True)
        path = (fit(model.set_params(C=C), codes[train], targets[train]) for C in strengths)
        return [accuracy(fitted, codes[test], targets[test]) for fitted in path]

    folds = list(KFold(5).split(codes))
    best = np.sum(in_threads("Logistic regression", along_path, folds), axis=0).argmax()
    with protocol_solvers():
        return fit(LogisticRegression(C=strengths[best]), codes, targets)
