"""Explicitness: can a linear classifier read each factor from the codes?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression

from kerasgroup.metrics import binning, classifiers
from kerasgroup.metrics.validation import check_split, standardise


def _mean_auc(model: Any, codes: np.ndarray, targets: np.ndarray) -> float:
    """One-against-rest ROC-AUC over the classes in `targets`; chance for one never fitted."""
    ranks = dict(zip(model.classes_, rankdata(model.predict_proba(codes), axis=0).T, strict=True))
    areas = []
    for label, count in zip(*np.unique(targets, return_counts=True), strict=True):
        if label in ranks and count < len(targets):
            wins = ranks[label][targets == label].sum() - count * (count + 1) / 2
            areas.append(wins / (count * (len(targets) - count)))
        else:
            areas.append(0.5)
    return float(np.mean(areas))


def explicitness(
    codes: ArrayLike,
    factors: ArrayLike,
    test_codes: ArrayLike | None = None,
    test_factors: ArrayLike | None = None,
    *,
    seed: int = 0,
    quantities: binning.Declared = (),
) -> dict[str, Any]:
    """Explicitness (Ridgeway and Mozer, 2018): the ROC-AUC of logistic regression on all codes.

    Arguments are those of `dci`.

    Returns:
        `score` and `per_factor` on the test rows, and `train_score`.
    """
    raw = check_split(codes, factors, test_codes, test_factors, seed)
    split, is_quantity = binning.with_classes(raw, quantities)
    train, test = (standardise(each, split.codes) for each in (split.codes, split.test_codes))

    def areas(factor: int) -> tuple[float, float]:
        targets = split.factors[:, factor]
        test_targets = split.test_factors[:, factor]
        model = classifiers.fit(LogisticRegression(), train, targets)
        return _mean_auc(model, train, targets), _mean_auc(model, test, test_targets)

    results = np.array(classifiers.in_threads("Explicitness", areas, range(split.factors.shape[1])))
    return {
        "score": float(results[:, 1].mean()),
        "train_score": float(results[:, 0].mean()),
        "per_factor": results[:, 1].tolist(),
        "factor_kinds": binning.kinds(is_quantity),
    }
