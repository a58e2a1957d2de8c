"""Wasserstein correlation between codes. It needs no factors, and lower is better."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kerasgroup.metrics.validation import check_table


def wasserstein_correlation(codes: ArrayLike) -> dict[str, Any]:
    """The squared Wasserstein distance from a fitted Gaussian to the product of its marginals.

    Returns:
        `score`, and `normalised` by the total variance.
    """
    covariance = np.atleast_2d(np.cov(check_table("codes", codes), rowvar=False))
    deviations = np.sqrt(np.diag(covariance))
    total = np.trace(covariance)
    # This symmetric matrix has the eigenvalues of diag(covariance) @ covariance.
    eigenvalues = np.linalg.eigvalsh(covariance * np.outer(deviations, deviations))
    distance = max(0.0, float(2 * total - 2 * np.sqrt(eigenvalues.clip(0)).sum()))
    return {"score": distance, "normalised": float(distance / total) if total else 0.0}
