"""The interventional robustness score (Suter et al., 2019)."""

from typing import Any

import numpy as np

from kerasgroup.metrics.validation import check_labelled, to_bins


def irs(codes: Any, factors: Any, *, quantile: float = 0.99) -> dict[str, Any]:
    """How little each code moves while its factor is held and the others vary.

    Args:
        codes, factors: (samples, codes) and (samples, factors). Factors are cut into 20 bins.
        quantile: of the deviations within a bin; 1 gives the score as first published.

    Returns:
        `score`, `per_factor` (that of the most robust code), and `active_codes`.
    """
    codes, factors = check_labelled(codes, factors)
    codes = codes[:, np.ptp(codes, axis=0) > 0]
    if not codes.size:
        return {"score": 0.0, "per_factor": [0.0] * factors.shape[1], "active_codes": 0}

    def deviation(rows: np.ndarray, share: float) -> np.ndarray:
        return np.quantile(np.abs(rows - rows.mean(axis=0)), share, axis=0)

    reach = deviation(codes, 1)
    held = [
        np.mean([deviation(codes[bins == value], quantile) for value in np.unique(bins)], axis=0)
        for bins in to_bins(factors).T
    ]
    robustness = 1 - np.array(held) / reach
    return {
        "score": float(np.average(robustness.max(axis=0), weights=reach)),
        "per_factor": robustness.max(axis=1).tolist(),
        "active_codes": codes.shape[1],
    }
