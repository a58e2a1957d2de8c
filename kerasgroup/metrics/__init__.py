"""Scores as functions of arrays, samples first. Each returns a dict whose headline is `score`."""

from kerasgroup.metrics.correlation import mcc, r2
from kerasgroup.metrics.importance import dci
from kerasgroup.metrics.information import mig, modularity
from kerasgroup.metrics.label_free import (
    mutual_information,
    total_correlation,
    wasserstein_correlation,
)
from kerasgroup.metrics.linear import explicitness, sap
from kerasgroup.metrics.ranking import udr
from kerasgroup.metrics.robustness import irs

__all__ = [
    "dci",
    "explicitness",
    "irs",
    "mcc",
    "mig",
    "modularity",
    "mutual_information",
    "r2",
    "sap",
    "total_correlation",
    "udr",
    "wasserstein_correlation",
]
