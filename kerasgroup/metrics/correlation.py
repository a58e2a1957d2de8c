"""Scores for factors that are quantities: how closely codes follow them."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from kerasgroup.metrics.validation import check_labelled, check_split, standardise


def mcc(codes: Any, factors: Any) -> dict[str, Any]:
    """The mean correlation coefficient, as Klindt et al. (2021) compute it.

    Codes and factors are matched one to one, for the largest total of absolute Spearman
    correlations. The score is that total over the number of factors, so a factor that is left
    without a code counts as 0.

    Args:
        codes: of shape (samples, codes).
        factors: of shape (samples, factors).

    Returns:
        `score`; `per_factor`; `matched_codes`, each factor's code or None; and `correlations`,
        of shape (codes, factors).
    """
    ranks = (rankdata(table, axis=0) for table in check_labelled(codes, factors))
    codes, factors = (standardise(table, table) for table in ranks)
    correlations = np.abs(codes.T @ factors / len(codes)).clip(max=1)
    rows, columns = linear_sum_assignment(correlations, maximize=True)
    per_factor = np.zeros(factors.shape[1])
    per_factor[columns] = correlations[rows, columns]
    matches = dict(zip(columns.tolist(), rows.tolist(), strict=True))
    return {
        "score": float(per_factor.mean()),
        "per_factor": per_factor.tolist(),
        "matched_codes": [matches.get(factor) for factor in range(len(per_factor))],
        "correlations": correlations.tolist(),
    }


def r2(
    codes: Any, factors: Any, test_codes: Any = None, test_factors: Any = None, *, seed: int = 0
) -> dict[str, Any]:
    """The share of each factor's variance that a linear map of all codes explains, on test rows.

    It is 1 for any invertible linear mixture of the factors, so it says whether the codes hold
    them, and `mcc` whether they hold them apart. Arguments are those of `dci`.

    Returns:
        `score` and `per_factor`. A value is negative where the map does worse than a constant.
    """
    split = check_split(codes, factors, test_codes, test_factors, seed)
    centre = split.factors.mean(axis=0)
    slopes = np.linalg.lstsq(standardise(split.codes, split.codes), split.factors - centre)[0]
    predicted = standardise(split.test_codes, split.codes) @ slopes + centre
    errors = np.mean((predicted - split.test_factors) ** 2, axis=0)
    varies = np.ptp(split.test_factors, axis=0) > 0
    per_factor = varies * (1 - errors / np.where(varies, split.test_factors.var(axis=0), 1))
    return {"score": float(per_factor.mean()), "per_factor": per_factor.tolist()}
