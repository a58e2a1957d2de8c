"""Pair samplers: which two rows make up each pair of each training step."""

from typing import NamedTuple

import numpy as np

from kerasgroup.datasets.sources import Source
from kerasgroup.errors import MAX_SEED, UsageError, check_choice, check_integer

SAMPLERS = ("paper", "reference")
MAX_BATCH_SIZE = 65_536


class PairRows(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    changed_index: np.ndarray


class GridPairSampler:
    """Draws a factor vector, then redraws some of its factors to make the partner.

    A redrawn factor may keep its value, so two halves of a pair can be identical. The pairs of
    a step depend on (seed, step) alone, which is what makes a resumed run exact.

    Args:
        k: how many of the d factors are redrawn, from 1 to d-1, or "random" for a uniform
            choice in that range for each pair.
        sampler: "paper" redraws k factors. "reference" redraws 1 or k on the toss of a coin,
            as the paper's released code does.
    """

    def __init__(
        self, source: Source, *, k: int | str, sampler: str, batch_size: int, seed: int
    ) -> None:
        self.grid = source.require_grid("Drawing pairs")
        self.factor_count = len(self.grid.sizes)
        if self.factor_count < 2:
            raise UsageError(f"Pairs need at least two factors that vary; {source.name} has one.")
        if k != "random":
            name = f"For {self.factor_count} factors, k must be 'random', or else k"
            check_integer(name, k, 1, self.factor_count - 1)
        check_choice("sampler", sampler, SAMPLERS)
        check_integer("batch_size", batch_size, 1, MAX_BATCH_SIZE)
        check_integer("seed", seed, 0, MAX_SEED)
        self.k, self.sampler, self.batch_size, self.seed = k, sampler, batch_size, seed

    def __call__(self, step: int) -> PairRows:
        rng = np.random.default_rng([self.seed, step])
        first, redrawn = self.grid.sample(rng, 2, self.batch_size)
        counts = self._redraw_counts(rng)[:, None]
        turn = rng.permuted(np.broadcast_to(np.arange(self.factor_count), first.shape), axis=1)
        second = np.asarray(np.where(turn < counts, redrawn, first))
        last_redrawn = np.argmax(turn == counts - 1, axis=1).astype(np.int32)
        return PairRows(self.grid.rows(first), self.grid.rows(second), last_redrawn)

    def _redraw_counts(self, rng: np.random.Generator) -> np.ndarray:
        if self.k == "random":
            counts = rng.integers(1, self.factor_count, self.batch_size)
        else:
            counts = np.full(self.batch_size, self.k)
        if self.sampler == "reference":
            return np.where(rng.random(self.batch_size) < 0.5, 1, counts)
        return counts
