"""What a representation is good for: predicting factors, under shift, and fairly."""

from typing import Any

import numpy as np

from kerasgroup.evaluation.protocol import Settings
from kerasgroup.evaluation.representation import Representation
from kerasgroup.metrics import binning, classifiers
from kerasgroup.metrics.validation import Split
from kerasgroup.utils import progress


def _boosters(codes: np.ndarray, factors: np.ndarray, settings: Settings) -> list[Any]:
    problems = [(codes, targets) for targets in factors.T]
    return classifiers.boosted_trees(problems, settings.booster, settings.seed)


def _summary(models: list[Any], split: Split) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    for part, values in zip(("train", "test"), classifiers.accuracies(models, split), strict=True):
        summary[f"mean_{part}_accuracy"] = float(np.mean(values))
        summary[f"min_{part}_accuracy"] = min(values)
        summary[f"{part}_accuracy_per_factor"] = values
    return summary


def downstream(
    representation: Representation, settings: Settings, rng: np.random.Generator
) -> dict[str, Any]:
    """Each factor's accuracy from few or many labels, by classifier and number of labels.

    The headline is the first classifier's mean test accuracy with the most labels.
    """
    results: dict[str, Any] = {name: {} for name in settings.downstream_classifiers}
    quantities = representation.quantities(settings.quantities)
    for size in sorted(settings.downstream_sizes):
        raw = representation.split(rng, size, settings.test_size, quantities)
        split, is_quantity = binning.with_classes(raw, quantities)
        # A table may hold fewer rows than asked for; results carry the number really used.
        used = str(len(split.codes))
        for name, by_size in results.items():
            if used in by_size:
                continue
            if name == "boosted_trees":
                models = _boosters(split.codes, split.factors, settings)
            else:
                fit = classifiers.tuned_logistic_regression
                models = [fit(split.codes, targets) for targets in split.factors.T]
            by_size[used] = _summary(models, split)
    headline = results[settings.downstream_classifiers[0]][used]["mean_test_accuracy"]
    kinds = binning.kinds(is_quantity)
    return {"score": headline, **results, "booster": settings.booster, "factor_kinds": kinds}


def covariate_shift(
    representation: Representation, settings: Settings, rng: np.random.Generator
) -> dict[str, Any]:
    """Accuracy when another factor has one value in training, and only other values in testing."""
    grid = representation.source.require_grid("covariate_shift")
    sizes = np.array(grid.sizes)
    train = grid.sample(rng, settings.train_size)
    test = grid.sample(rng, settings.test_size)
    split = Split(representation.codes_at(train), train, representation.codes_at(test), test)
    ordinary = _summary(_boosters(split.codes, train, settings), split)

    strong = np.zeros((settings.shift_repeats, 2, len(sizes)))
    for repeat in progress.bar("Covariate shift", len(strong), "repeat", iterable=strong):
        problems = []
        tests = []
        for target in range(len(sizes)):
            shifted = rng.choice(np.delete(np.arange(len(sizes)), target))
            seen = train.copy()
            unseen = test.copy()
            seen[:, shifted] = value = rng.integers(sizes[shifted])
            offsets = rng.integers(1, sizes[shifted], len(test))
            unseen[:, shifted] = (value + offsets) % sizes[shifted]
            problems.append((representation.codes_at(seen), train[:, target]))
            tests.append((representation.codes_at(unseen), test[:, target]))
        models = classifiers.boosted_trees(problems, settings.booster, settings.seed)
        for target, model in enumerate(models):
            repeat[:, target] = [classifiers.accuracy(model, *p[target]) for p in (problems, tests)]
    strong_train, strong_test = strong.mean(axis=0)
    baseline = ordinary["mean_test_accuracy"]
    return {
        "score": float(strong_test.mean()),
        "per_factor": strong_test.tolist(),
        "mean_strong_train_accuracy": float(strong_train.mean()),
        "mean_train_accuracy": ordinary["mean_train_accuracy"],
        "mean_test_accuracy": baseline,
        "generalisation_gap": float(1 - strong_test.mean() / baseline) if baseline else 0.0,
        "prior_accuracy": float(np.mean(1 / sizes)),
        "booster": settings.booster,
    }


def _unfairness_summary(matrix: np.ndarray) -> dict[str, Any]:
    """Means and maxima of (target, sensitive factor) entries, leaving out the diagonal."""
    count = len(matrix)
    others = ~np.eye(count, dtype=bool)
    by_target, by_sensitive = (each[others].reshape(count, -1) for each in (matrix, matrix.T))
    summary: dict[str, Any] = {"matrix": matrix.tolist()}
    for outer, inner, rows in (("pred", "sens", by_target), ("sens", "pred", by_sensitive)):
        for first in (np.mean, np.max):
            values = first(rows, axis=1)
            summary[f"per_{outer}:{first.__name__}_{inner}"] = values.tolist()
            for second in (np.mean, np.max):
                key = f"{second.__name__}_{outer}:{first.__name__}_{inner}"
                summary[key] = float(second(values))
    return summary


def fairness(
    representation: Representation, settings: Settings, rng: np.random.Generator
) -> dict[str, Any]:
    """Unfairness: how far setting one factor moves the predictions of another. Lower is better."""
    grid = representation.source.require_grid("fairness")
    models = _boosters(*representation.sample(rng, settings.train_size), settings)
    count = len(grid.sizes)
    mean, worst = np.zeros((2, count, count))
    for target, sensitive in np.argwhere(~np.eye(count, dtype=bool)):
        values = grid.sizes[sensitive]
        vectors = np.tile(grid.sample(rng, settings.fairness_points), (values, 1, 1))
        vectors[..., sensitive] = np.arange(values)[:, None]
        codes = representation.codes_at(vectors.reshape(-1, count))
        predicted = models[target].predict(codes).reshape(values, -1)
        counts = np.stack([np.bincount(row, minlength=grid.sizes[target]) for row in predicted])
        distances = np.abs(counts - counts.mean(axis=0)).sum(axis=1) / (2 * predicted.shape[1])
        mean[target, sensitive] = distances.mean()
        worst[target, sensitive] = distances.max()
    summary = _unfairness_summary(mean)
    return {
        "score": summary["mean_pred:mean_sens"],
        "per_factor": summary["per_pred:mean_sens"],
        "mean_fairness": summary,
        "max_fairness": _unfairness_summary(worst),
        "booster": settings.booster,
    }
