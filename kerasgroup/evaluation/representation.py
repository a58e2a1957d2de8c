"""An encode function with its data: the codes of rows, and samples of codes with factors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kerasgroup.datasets import ArraySource, Source
from kerasgroup.errors import UsageError, check_choice
from kerasgroup.metrics import binning, validation
from kerasgroup.metrics.validation import Split
from kerasgroup.utils import progress

Encode = Callable[[np.ndarray], Any]
_BATCH_VALUES = 1024 * 64 * 64 * 3
_MAX_BATCH = 4096
_STRETCHES = 15


class Representation:
    """Encodes each row of `source` at most once.

    Args:
        encode: from a batch of observations, as the source stores them, to (n, codes).
        test_rows: how many of the last rows are set aside for testing, if any.
    """

    def __init__(self, encode: Encode, source: Source, test_rows: int = 0) -> None:
        self.source = source
        self._encode = encode
        self._test_rows = test_rows
        # One factor with no value twice fills a grid, on which test rows would be training rows.
        is_crossed = source.grid is not None and len(source.grid.sizes) > 1
        self.grid = source.grid if is_crossed and not test_rows else None
        self._known = np.zeros(len(source), bool)
        self._codes: np.ndarray | None = None

    @classmethod
    def from_arrays(
        cls,
        codes: ArrayLike,
        factors: ArrayLike | None = None,
        test_codes: ArrayLike | None = None,
        test_factors: ArrayLike | None = None,
        factor_names: Any = None,
        clips: Any = None,
    ) -> "Representation":
        """Codes that were computed elsewhere, with their factors if they have any.

        Args:
            clips: for rows in the order of time, a label each.
        """
        test_rows = 0
        if factors is None:
            codes = validation.check_table("codes", codes)
        elif test_codes is None and test_factors is None:
            codes, factors = validation.check_labelled(codes, factors)
        else:
            split = validation.check_split(codes, factors, test_codes, test_factors, seed=0)
            test_rows = len(split.test_codes)
            codes, factors = (np.concatenate(split[start::2]) for start in (0, 1))
        # Every code is known from the start, so the source is only there for its factors.
        source = ArraySource(
            np.zeros((len(codes), 1)), factors, factor_names, name="The table of codes", clips=clips
        )
        representation = cls(lambda _: None, source, test_rows)
        representation._codes = codes
        representation._known[:] = True
        return representation

    def codes(self, rows: np.ndarray) -> np.ndarray:
        """The codes of rows of any shape, with one more axis."""
        missing = np.unique(rows[~self._known[rows]])
        size = int(np.clip(_BATCH_VALUES // self.source.preprocessing.size, 1, _MAX_BATCH))
        with progress.bar("Encoding", len(missing), "row", leave=False) as bar:
            for start in range(0, len(missing), size):
                self._remember(missing[start : start + size])
                bar.update(min(size, len(missing) - start))
        assert self._codes is not None
        return self._codes[rows]

    def _remember(self, rows: np.ndarray) -> None:
        codes = np.asarray(self._encode(self.source.observations(rows)))
        validation.check_table("The encoder's output", codes, min_samples=0)
        if self._codes is None:
            dtype = np.promote_types(codes.dtype, np.float32)
            self._codes = np.zeros((len(self.source), codes.shape[1]), dtype)
        if codes.shape != (expected := (len(rows), self._codes.shape[1])):
            raise UsageError(f"The encoder should return shape {expected}; got {codes.shape}.")
        self._codes[rows] = codes
        self._known[rows] = True

    def codes_at(self, factors: np.ndarray) -> np.ndarray:
        """The codes of factor vectors on the grid."""
        return self.codes(self.source.require_grid("Setting factors").rows(factors))

    def quantities(self, declared: Sequence[str | int]) -> list[int]:
        """The indices of the factors that are quantities: by their values, or as declared."""
        names = self.source.factor_names
        known = {str(i): i for i in range(len(names))} | {name: i for i, name in enumerate(names)}
        for each in declared:
            check_choice("factor in quantities", str(each), known)
        is_whole = self.source.factor_values(np.zeros(1, int)).dtype.kind != "f"
        values = self.source.factor_values(np.arange(1 if is_whole else len(self.source)))
        found = binning.are_quantities(values, [known[str(each)] for each in declared])
        return np.flatnonzero(found).tolist()

    def _labelled(self, rows: np.ndarray, valued: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        factors = self.source.factors(rows)
        if len(valued):
            factors = factors.astype(float)
            factors[:, valued] = self.source.factor_values(rows)[:, valued]
        return self.codes(rows), factors

    def sample(
        self, rng: np.random.Generator, size: int, valued: Sequence[int] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """Codes and factors: drawn afresh from a grid, or else up to `size` distinct rows.

        Args:
            valued: the factors to give as the data's own numbers, and not numbered from 0.
        """
        if self.grid is not None:
            return self._labelled(self.grid.rows(self.grid.sample(rng, size)), valued)
        rows = np.sort(rng.permutation(len(self.source) - self._test_rows)[:size])
        return self._labelled(rows, valued)

    def split(
        self, rng: np.random.Generator, train_size: int, test_size: int, valued: Sequence[int] = ()
    ) -> Split:
        """Training and test samples. Off a grid they share no row, and no stretch of time."""
        if self.grid is not None:
            return Split(
                *self.sample(rng, train_size, valued), *self.sample(rng, test_size, valued)
            )
        count = len(self.source)
        rows = np.arange(count) if self._test_rows else rng.permutation(count)
        train, test = np.split(rows, [count - (self._test_rows or min(count // 3, test_size))])
        if self.source.pairing != "factors" and not self._test_rows:
            # A frame is nearly a copy of its neighbours, and one half of a pair of the other.
            is_test = np.arange(count) // 2 * 2 * _STRETCHES // count % 3 == 1
            train = np.flatnonzero(~is_test)
            test = np.flatnonzero(is_test)
        train = rng.permutation(train)[:train_size]
        test = rng.permutation(test)[:test_size]
        return Split(*self._labelled(train, valued), *self._labelled(test, valued))
