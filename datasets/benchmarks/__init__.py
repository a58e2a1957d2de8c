"""The paper's five datasets: where they come from, how they are read, and their prepared copies."""

from kerasgroup.datasets.benchmarks.definitions import BENCHMARKS
from kerasgroup.datasets.benchmarks.preparation import is_prepared, prepare

__all__ = ["BENCHMARKS", "is_prepared", "prepare"]
