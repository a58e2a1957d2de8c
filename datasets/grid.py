"""The factor grid: every combination of factor values, and the row that shows each."""

import dataclasses
import math
import zlib

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class FactorGrid:
    """Factor j takes the values 0..sizes[j]-1, uniformly and independently.

    Attributes:
        sizes: the number of values of each factor, slowest axis first.
        order: the row at each position of the grid, where rows are not in C order.
        variants: how many rows show each combination, as SmallNORB's ten toys of a category do.
    """

    sizes: tuple[int, ...]
    order: np.ndarray | None = None
    variants: int = 1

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

    def with_last_as_variant(self) -> "FactorGrid":
        return FactorGrid(self.sizes[:-1], self.order, self.sizes[-1])

    def rows(self, factors: np.ndarray, variant: np.ndarray | None = None) -> np.ndarray:
        """The row of each factor vector: (..., factors) to (...).

        Unless given, each variant is random, yet the same whenever `factors` is.
        """
        positions = np.asarray(np.ravel_multi_index(tuple(np.moveaxis(factors, -1, 0)), self.sizes))
        if self.variants > 1:
            if variant is None:
                rng = np.random.default_rng(zlib.crc32(positions.tobytes()))
                variant = rng.integers(self.variants, size=positions.shape)
            positions = positions * self.variants + variant
        return positions if self.order is None else self.order[positions]


def value_indices(factors: np.ndarray) -> np.ndarray:
    """Each column's values, numbered from 0 in their order."""
    return np.stack([np.unique(column, return_inverse=True)[1] for column in factors.T], axis=1)
