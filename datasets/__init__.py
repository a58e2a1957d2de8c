"""Sources of observations, and streams of pairs drawn from them."""

from kerasgroup.datasets.benchmarks import prepare
from kerasgroup.datasets.grid import FactorGrid
from kerasgroup.datasets.loading import load
from kerasgroup.datasets.pairing.streams import batches, pairs
from kerasgroup.datasets.sources import ArraySource, Source
from kerasgroup.datasets.synthetic.glide import Glide

__all__ = ["ArraySource", "FactorGrid", "Glide", "Source", "batches", "load", "pairs", "prepare"]
