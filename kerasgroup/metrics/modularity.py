"""Modularity: does each code inform on one factor alone?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kerasgroup.metrics import binning
from kerasgroup.metrics.information import trusted


def modularity(
    codes: ArrayLike, factors: ArrayLike, *, quantities: binning.Declared = ()
) -> dict[str, Any]:
    """Modularity (Ridgeway and Mozer, 2018): does each code inform on one factor alone?

    Arguments are those of `mig`.

    Returns:
        `score` and `per_code`. A code with no information scores zero.
    """
    found = trusted("modularity", codes, factors, quantities)
    squares = found.matrix**2
    largest = squares.max(axis=1)
    others = max(squares.shape[1] - 1, 1)
    spill = (squares.sum(axis=1) - largest) / (np.where(largest > 0, largest, 1) * others)
    per_code = np.where(largest > 0, 1 - spill, 0)
    return {"score": float(per_code.mean()), "per_code": per_code.tolist()} | found.how
