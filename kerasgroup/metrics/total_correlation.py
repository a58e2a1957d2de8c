"""Total correlation between codes. It needs no factors, and lower is better."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kerasgroup.metrics.validation import check_table, standardise

# An exact copy has infinite total correlation; this floor makes each add about 13.5 nats.
_SMALLEST_EIGENVALUE = 1e-12


def total_correlation(codes: ArrayLike) -> dict[str, Any]:
    """The total correlation of a Gaussian fitted to the varying codes, in nats."""
    codes = check_table("codes", codes)
    scaled = standardise(codes, codes)[:, np.ptp(codes, axis=0) > 0]
    eigenvalues = np.linalg.eigvalsh(scaled.T @ scaled / len(scaled))
    return {"score": max(0.0, float(-np.log(eigenvalues.clip(_SMALLEST_EIGENVALUE)).sum() / 2))}
