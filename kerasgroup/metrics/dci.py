"""DCI (Eastwood and Williams, 2018): scores of how boosted trees use the codes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import entropy

from kerasgroup.metrics import binning, classifiers
from kerasgroup.metrics.validation import check_split


def concentration(importance: np.ndarray) -> tuple[float, np.ndarray]:
    """One less each row's normalised entropy, and its mean weighted by the rows' sums."""
    columns = importance.shape[1]
    per_row = 1 - entropy(importance + 1e-11, base=max(columns, 2), axis=1)
    per_row = np.where(importance.any(axis=1), per_row, 0)
    total = importance.sum()
    return float(per_row @ importance.sum(axis=1) / total) if total else 0.0, per_row


def dci(
    codes: ArrayLike,
    factors: ArrayLike,
    test_codes: ArrayLike | None = None,
    test_factors: ArrayLike | None = None,
    *,
    booster: str = "fast",
    seed: int = 0,
    quantities: binning.Declared = (),
) -> dict[str, Any]:
    """Disentanglement, completeness and informativeness.

    Args:
        codes, factors: (samples, codes) and (samples, factors) to fit on.
        test_codes, test_factors: for informativeness; by default a third is held out.
        booster: "fast", or "sklearn" for scikit-learn's own.
        quantities: as for `mig`.

    Returns:
        `score` (disentanglement), `completeness`, `informativeness` (test accuracy), their
        values by code or factor, and `importance` of shape (codes, factors).
    """
    raw = check_split(codes, factors, test_codes, test_factors, seed)
    split, is_quantity = binning.with_classes(raw, quantities)
    problems = [(split.codes, targets) for targets in split.factors.T]
    models = classifiers.boosted_trees(problems, booster, seed)
    unused = np.zeros(split.codes.shape[1])
    with np.errstate(invalid="ignore"):
        columns = [getattr(model, "feature_importances_", unused) for model in models]
    importance = np.abs(np.nan_to_num(np.stack(columns, axis=1)))
    disentanglement, per_code = concentration(importance)
    completeness, per_factor = concentration(importance.T)
    train, test = classifiers.accuracies(models, split)
    return {
        "score": disentanglement,
        "completeness": completeness,
        "informativeness": float(np.mean(test)),
        "informativeness_train": float(np.mean(train)),
        "per_code": per_code.tolist(),
        "completeness_per_factor": per_factor.tolist(),
        "informativeness_per_factor": test,
        "importance": importance.tolist(),
        "booster": booster,
        "factor_kinds": binning.kinds(is_quantity),
    }
