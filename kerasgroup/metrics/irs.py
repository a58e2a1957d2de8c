"""The interventional robustness score (Suter et al., 2019)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kerasgroup.metrics import binning
from kerasgroup.metrics.validation import check_labelled


def irs(
    codes: ArrayLike,
    factors: ArrayLike,
    *,
    quantile: float = 0.99,
    quantities: binning.Declared = (),
) -> dict[str, Any]:
    """How little each code moves while its factor is held and the others vary.

    Args:
        codes, factors: (samples, codes) and (samples, factors). Factors are cut into 20 bins.
        quantile: of the deviations within a bin; 1 gives the score as first published.
        quantities: as for `mig`.

    Returns:
        `score`, `per_factor` (that of the most robust code), and `active_codes`.
    """
    codes, factors = check_labelled(codes, factors)
    is_quantity = binning.are_quantities(factors, quantities)
    binned = np.where(is_quantity, binning.equal_counts(factors), binning.equal_widths(factors))
    kinds = {"factor_kinds": binning.kinds(is_quantity)}
    codes = codes[:, np.ptp(codes, axis=0) > 0]
    if not codes.size:
        return {"score": 0.0, "per_factor": [0.0] * factors.shape[1], "active_codes": 0} | kinds

    def deviation(rows: np.ndarray, share: float) -> np.ndarray:
        return np.quantile(np.abs(rows - rows.mean(axis=0)), share, axis=0)

    reach = deviation(codes, 1)
    held = [
        np.mean([deviation(codes[bins == value], quantile) for value in np.unique(bins)], axis=0)
        for bins in binned.T
    ]
    robustness = 1 - np.array(held) / reach
    return {
        "score": float(np.average(robustness.max(axis=0), weights=reach)),
        "per_factor": robustness.max(axis=1).tolist(),
        "active_codes": codes.shape[1],
    } | kinds
