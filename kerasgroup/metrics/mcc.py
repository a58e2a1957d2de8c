"""The mean correlation coefficient: does one code follow each factor?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from kerasgroup.metrics.validation import check_labelled, standardise


def mcc(codes: ArrayLike, factors: ArrayLike) -> dict[str, Any]:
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
