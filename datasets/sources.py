"""Sources: numbered rows of observations, with the factors behind each."""

import abc
import functools
import hashlib
import math
from collections.abc import Sequence

import numpy as np

from kerasgroup.datasets.grid import FactorGrid
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing, chunks


class Source(abc.ABC):
    """Observations by row number. `grid` is None unless each factor combination has one row."""

    name: str
    preprocessing: Preprocessing
    factor_names: tuple[str, ...] = ()
    grid: FactorGrid | None = None

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def observations(self, rows: np.ndarray) -> np.ndarray:
        """The images or vectors in the given rows."""

    @abc.abstractmethod
    def factors(self, rows: np.ndarray) -> np.ndarray:
        """The factors of the given rows, of shape (rows, factors)."""

    @property
    @abc.abstractmethod
    def fingerprint(self) -> str:
        """Changes with the content, and not with where it is stored."""

    def require_grid(self, purpose: str) -> FactorGrid:
        if self.grid is not None:
            return self.grid
        found = f"its {len(self):,} rows are not" if self.factor_names else "it has no `factors`"
        raise UsageError(
            f"{purpose} needs every combination of factor values exactly once. "
            f"{self.name} does not qualify: {found}."
        )


class RenderedSource(Source):
    """A full grid whose images are drawn on demand."""

    grid: FactorGrid

    @abc.abstractmethod
    def render(self, factors: np.ndarray) -> np.ndarray:
        """uint8 images for factor indices of shape (n, factors)."""

    def __len__(self) -> int:
        return math.prod(self.grid.sizes)

    def observations(self, rows: np.ndarray) -> np.ndarray:
        return self.render(self.factors(rows))

    def factors(self, rows: np.ndarray) -> np.ndarray:
        return np.stack(np.unravel_index(rows, self.grid.sizes), axis=-1)

    @property
    def fingerprint(self) -> str:
        # The tests pin each renderer's pixels, so its name identifies them.
        return f"built-in:{self.name}"


class ArraySource(Source):
    """Observations in an array, which may be memory-mapped.

    Args:
        observations: images (n, height, width[, channels]) or vectors (n, features).
        factors: optional (n, factors) labels in any row order. Constant columns are dropped.
        factor_names: one name a column of `factors`.
    """

    def __init__(
        self,
        observations: np.ndarray,
        factors: np.ndarray | None = None,
        factor_names: Sequence[str] | None = None,
        name: str = "The array",
    ) -> None:
        self.name = name
        self._observations = np.asarray(observations)
        self.preprocessing = Preprocessing.from_data([self._observations])
        self._factors = np.empty((len(self), 0), np.int64)
        if factors is not None:
            self._label(np.asarray(factors), factor_names)

    def _label(self, factors: np.ndarray, names: Sequence[str] | None) -> None:
        if factors.ndim != 2 or len(factors) != len(self):
            raise UsageError(
                f"`factors` must have shape ({len(self)}, factors), a row an observation; "
                f"got {factors.shape}."
            )
        if factors.dtype.kind == "f" and not np.isfinite(factors).all():
            raise UsageError("`factors` holds NaN or infinite values.")
        if names is None:
            names = [f"factor_{column}" for column in range(factors.shape[1])]
        if np.shape(names) != factors.shape[1:]:
            raise UsageError(
                f"`factor_names` must hold {factors.shape[1]} names, one a column of `factors`; "
                f"got shape {np.shape(names)}."
            )
        varies = (factors != factors[0]).any(axis=0)
        if not varies.any():
            raise UsageError("No column of `factors` varies.")
        self.factor_names = tuple(np.asarray(names).astype(str)[varies].tolist())
        factors = factors[:, varies]
        indices = np.stack([np.unique(column, return_inverse=True)[1] for column in factors.T], 1)
        self.grid = FactorGrid.from_factors(indices)
        may_be_continuous = self.grid is None and factors.dtype.kind == "f"
        self._factors = factors if may_be_continuous else indices

    def __len__(self) -> int:
        return len(self._observations)

    def observations(self, rows: np.ndarray) -> np.ndarray:
        return self.preprocessing.check(self._observations[rows])

    def factors(self, rows: np.ndarray) -> np.ndarray:
        return self._factors[rows]

    @functools.cached_property
    def fingerprint(self) -> str:  # type: ignore[override]
        digest = hashlib.sha256(repr((len(self), self.preprocessing.shape)).encode())
        for chunk in chunks(self._observations):
            digest.update(np.ascontiguousarray(self.preprocessing.check(chunk)).data)
        digest.update(self._factors.astype("<f8").tobytes())
        return f"sha256:{digest.hexdigest()}"
