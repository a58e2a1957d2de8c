"""Mutual information between codes. It needs no factors, and lower is better."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kerasgroup.metrics import binning
from kerasgroup.metrics.information import mutual_information_matrix
from kerasgroup.metrics.validation import check_table


def mutual_information(codes: ArrayLike) -> dict[str, Any]:
    """The mean mutual information between two different binned codes, in nats."""
    bins = binning.equal_widths(check_table("codes", codes))
    between = mutual_information_matrix(bins, bins)[~np.eye(bins.shape[1], dtype=bool)]
    return {"score": float(between.mean()) if between.size else 0.0}
