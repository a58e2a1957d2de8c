"""Sources of observations, and streams of pairs drawn from them."""

from kerasgroup.datasets.benchmarks import prepare
from kerasgroup.datasets.glide import Glide
from kerasgroup.datasets.grid import FactorGrid
from kerasgroup.datasets.loading import load
from kerasgroup.datasets.sources import ArraySource, Source
from kerasgroup.datasets.streams import batches, pairs

__all__ = ["ArraySource", "FactorGrid", "Glide", "Source", "batches", "load", "pairs", "prepare"]
