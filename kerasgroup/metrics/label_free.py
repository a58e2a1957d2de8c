"""How much codes depend on each other. These need no factors, and lower is better."""

from typing import Any

import numpy as np

from kerasgroup.metrics import binning
from kerasgroup.metrics.information import mutual_information_matrix
from kerasgroup.metrics.validation import check_table, standardise

# An exact copy has infinite total correlation; this floor makes each add about 13.5 nats.
_SMALLEST_EIGENVALUE = 1e-12


def total_correlation(codes: Any) -> dict[str, Any]:
    """The total correlation of a Gaussian fitted to the varying codes, in nats."""
    codes = check_table("codes", codes)
    scaled = standardise(codes, codes)[:, np.ptp(codes, axis=0) > 0]
    eigenvalues = np.linalg.eigvalsh(scaled.T @ scaled / len(scaled))
    return {"score": max(0.0, float(-np.log(eigenvalues.clip(_SMALLEST_EIGENVALUE)).sum() / 2))}


def wasserstein_correlation(codes: Any) -> dict[str, Any]:
    """The squared Wasserstein distance from a fitted Gaussian to the product of its marginals.

    Returns:
        `score`, and `normalised` by the total variance.
    """
    covariance = np.atleast_2d(np.cov(check_table("codes", codes), rowvar=False))
    deviations, total = np.sqrt(np.diag(covariance)), np.trace(covariance)
    # This symmetric matrix has the eigenvalues of diag(covariance) @ covariance.
    eigenvalues = np.linalg.eigvalsh(covariance * np.outer(deviations, deviations))
    distance = max(0.0, float(2 * total - 2 * np.sqrt(eigenvalues.clip(0)).sum()))
    return {"score": distance, "normalised": float(distance / total) if total else 0.0}


def mutual_information(codes: Any) -> dict[str, Any]:
    """The mean mutual information between two different binned codes, in nats."""
    bins = binning.equal_widths(check_table("codes", codes))
    between = mutual_information_matrix(bins, bins)[~np.eye(bins.shape[1], dtype=bool)]
    return {"score": float(between.mean()) if between.size else 0.0}
