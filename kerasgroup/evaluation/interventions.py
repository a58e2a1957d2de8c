"""The two scores that hold one factor fixed and ask a classifier which it was."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from kerasgroup.evaluation.protocol import Settings
from kerasgroup.evaluation.representation import Representation
from kerasgroup.metrics import classifiers
from kerasgroup.utils import progress

_ACTIVE_DEVIATION = 0.05
_POINTS_AT_ONCE = 500


def _points(
    name: str, fixed: np.ndarray, describe: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Describes groups a few hundred at a time, which bounds the memory."""
    parts = np.split(fixed, range(_POINTS_AT_ONCE, len(fixed), _POINTS_AT_ONCE))
    shown = progress.bar(name, len(parts), "batch", iterable=parts, leave=False)
    return np.concatenate([describe(part) for part in shown])


def _accuracies(correct: np.ndarray, fixed: np.ndarray, train_size: int, factors: int) -> dict:
    tested = fixed[train_size:]
    test_correct = correct[train_size:]
    counts = np.bincount(tested, minlength=factors)
    return {
        "score": float(test_correct.mean()),
        "train_accuracy": float(correct[:train_size].mean()),
        "per_factor": (np.bincount(tested, test_correct, factors) / counts.clip(1)).tolist(),
    }


def beta_vae(
    representation: Representation, settings: Settings, rng: np.random.Generator
) -> dict[str, Any]:
    """Higgins et al., 2017: a linear classifier on mean absolute differences of codes."""
    grid = representation.source.require_grid("beta_vae")

    def mean_differences(fixed: np.ndarray) -> np.ndarray:
        first, second = grid.sample(rng, 2, len(fixed), settings.group_size)
        groups = np.arange(len(fixed))
        second[groups, :, fixed] = first[groups, :, fixed]
        codes = representation.codes_at(np.stack([first, second]))
        return np.abs(codes[0] - codes[1]).mean(axis=1, dtype=np.float64)

    train = settings.train_size
    fixed = rng.integers(len(grid.sizes), size=train + settings.test_size)
    features = _points("BetaVAE score", fixed, mean_differences)
    with classifiers.protocol_solvers():
        model = classifiers.fit(LogisticRegression(), features[:train], fixed[:train])
    return _accuracies(model.predict(features) == fixed, fixed, train, len(grid.sizes))


def factor_vae(
    representation: Representation, settings: Settings, rng: np.random.Generator
) -> dict[str, Any]:
    """Kim and Mnih, 2018: a majority vote on the code that varies least."""
    grid = representation.source.require_grid("factor_vae")
    train = settings.train_size
    factors = len(grid.sizes)
    variances = representation.sample(rng, train)[0].var(axis=0, ddof=1, dtype=np.float64)
    active = np.sqrt(variances) >= _ACTIVE_DEVIATION

    def steadiest_codes(fixed: np.ndarray) -> np.ndarray:
        vectors = grid.sample(rng, len(fixed), settings.group_size)
        groups = np.arange(len(fixed))
        vectors[groups, :, fixed] = vectors[groups, :1, fixed]
        codes = representation.codes_at(vectors)[..., active]
        return (codes.var(axis=1, ddof=1, dtype=np.float64) / variances[active]).argmin(axis=1)

    fixed = rng.integers(factors, size=train + settings.test_size)
    correct = np.zeros(len(fixed), bool)
    if active.any():
        voters = _points("FactorVAE score", fixed, steadiest_codes)
        votes = np.zeros((active.sum(), factors), int)
        np.add.at(votes, (voters[:train], fixed[:train]), 1)
        correct = votes.argmax(axis=1)[voters] == fixed
    return _accuracies(correct, fixed, train, factors) | {"active_codes": int(active.sum())}
