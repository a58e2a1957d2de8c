"""Scores as functions of arrays, samples first. Each returns a dict whose headline is `score`."""

from kerasgroup.metrics.dci import dci
from kerasgroup.metrics.explicitness import explicitness
from kerasgroup.metrics.irs import irs
from kerasgroup.metrics.mcc import mcc
from kerasgroup.metrics.mig import mig
from kerasgroup.metrics.modularity import modularity
from kerasgroup.metrics.mutual_information import mutual_information
from kerasgroup.metrics.r2 import r2
from kerasgroup.metrics.sap import sap
from kerasgroup.metrics.total_correlation import total_correlation
from kerasgroup.metrics.udr import udr
from kerasgroup.metrics.wasserstein_correlation import wasserstein_correlation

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
