"""The factor grid: every combination of factor values, and the row that shows each."""

import dataclasses
import math

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class FactorGrid:
    """Factor j takes the values 0..sizes[j]-1, uniformly and independently.

    Attributes:
        sizes: the number of values of each factor, slowest axis first.
        order: the row at each position of the grid, where rows are not in C order.
    """

    sizes: tuple[int, ...]
    order: np.ndarray | None = None

    @classmethod
    def from_factors(cls, factors: np.ndarray) -> "FactorGrid | None":
        """The grid that rows of factor indices fill exactly once, or None if there is none."""
        sizes = tuple(int(size) for size in factors.max(axis=0) + 1)
        if math.prod(sizes) != len(factors):
            return None
        order = np.full(len(factors), -1)
        order[cls(sizes).rows(factors)] = np.arange(len(factors))
        return cls(sizes, order) if order.min() >= 0 else None

    def sample(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        """Uniform factor vectors, of shape (*shape, factors)."""
        return rng.integers(self.sizes, size=(*shape, len(self.sizes)))

    def rows(self, factors: np.ndarray) -> np.ndarray:
        """The row of each factor vector: (..., factors) to (...)."""
        positions = np.asarray(np.ravel_multi_index(tuple(np.moveaxis(factors, -1, 0)), self.sizes))
        return positions if self.order is None else self.order[positions]
