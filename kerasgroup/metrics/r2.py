"""R²: do the codes hold each factor linearly?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kerasgroup.metrics.validation import check_split, standardise


def r2(
    codes: ArrayLike,
    factors: ArrayLike,
    test_codes: ArrayLike | None = None,
    test_factors: ArrayLike | None = None,
    *,
    seed: int = 0,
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
