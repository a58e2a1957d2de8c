"""Arrays to Matplotlib figures."""

from kerasgroup.plots.charts import (
    changes,
    curve,
    distributions,
    factor_matrix,
    heat_map,
    over_time,
)
from kerasgroup.plots.image_grids import pairs, reconstructions, traversals

__all__ = [
    "changes",
    "curve",
    "distributions",
    "factor_matrix",
    "heat_map",
    "over_time",
    "pairs",
    "reconstructions",
    "traversals",
]
