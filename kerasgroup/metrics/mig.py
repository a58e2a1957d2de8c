"""The mutual information gap: does one code alone hold each factor?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kerasgroup.errors import UsageError
from kerasgroup.metrics import binning
from kerasgroup.metrics.information import top_two_gaps, trusted


def mig(
    codes: ArrayLike, factors: ArrayLike, *, quantities: binning.Declared = ()
) -> dict[str, Any]:
    """The mutual information gap (Chen et al., 2018): does one code alone hold each factor?

    Args:
        codes: (samples, codes).
        factors: (samples, factors). One with fractions and over 20 values is a quantity, and any
            other is classes.
        quantities: the indices of further factors that are quantities, such as counts.

    Returns:
        `score`, `per_factor`, `mutual_information` of shape (codes, factors) in nats, and
        `factor_kinds`.
    """
    found = trusted("mig", codes, factors, quantities)
    if (constant := np.flatnonzero(found.entropies == 0)).size:
        raise UsageError(f"Factor {constant[0]} has one value in all rows. Drop that column.")
    gaps = top_two_gaps(found.matrix) / found.entropies
    return {
        "score": float(gaps.mean()),
        "per_factor": gaps.tolist(),
        "mutual_information": found.matrix.tolist(),
    } | found.how
