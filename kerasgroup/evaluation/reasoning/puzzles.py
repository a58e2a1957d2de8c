"""Abstract reasoning puzzles (van Steenkiste et al., 2019), as factor vectors.

A puzzle is a 3x3 grid in which some factors are constant along each row. The last panel is
missing, and has to be picked from six candidates.
"""

from typing import NamedTuple

import numpy as np

from kerasgroup.errors import UsageError

CANDIDATES = 6
_SHAPES3D_SIZES = (10, 10, 10, 8, 4, 15)
_SHAPES3D_REDUCED = (10, 10, 10, 4, 4, 4)
_MOST_VALUES = 10
_TRIES_FOR_DISTINCT = 100


class Puzzles(NamedTuple):
    panels: np.ndarray  # (puzzles, 8 context panels and then the candidates, factors)
    answers: np.ndarray  # (puzzles,): which candidate is right.
    active: np.ndarray  # (puzzles, factors): which factors follow a rule.


class PuzzleMaker:
    """Makes puzzles on a grid thinned to values that are easy to tell apart.

    Args:
        grid_sizes: those of the full grid. Shapes3D's are thinned as in the paper, and any
            other to at most ten values a factor.
        rules: how many factors follow a rule: 1, 2, 3 or "random".
        distractors: "easy" ones are random; "hard" ones break exactly one rule.
    """

    def __init__(
        self, grid_sizes: tuple[int, ...], rules: int | str = "random", distractors: str = "easy"
    ) -> None:
        self._rules = (1, 2, 3)[: len(grid_sizes)] if rules == "random" else (int(rules),)
        if min(grid_sizes) < 3 or max(self._rules) > len(grid_sizes):
            raise UsageError(
                "Puzzles need three or more values of every factor, and a factor for each rule; "
                f"the factors have {grid_sizes} values."
            )
        self._grid_sizes = np.array(grid_sizes)
        self._hard = distractors == "hard"
        is_shapes3d = grid_sizes == _SHAPES3D_SIZES
        self.sizes = np.minimum(_SHAPES3D_REDUCED if is_shapes3d else _MOST_VALUES, grid_sizes)

    def on_full_grid(self, panels: np.ndarray) -> np.ndarray:
        return panels * self._grid_sizes // self.sizes

    def __call__(self, rng: np.random.Generator, count: int) -> Puzzles:
        factors = len(self.sizes)
        turns = rng.permuted(np.tile(np.arange(factors), (count, 1)), axis=1)
        active = turns < rng.choice(self._rules, (count, 1))
        rows = rng.integers(self.sizes, size=(count, 3, 1, factors))
        cells = np.where(active[:, None, None], rows, self._ruleless(rng, count))
        cells = cells.reshape(count, 9, factors)
        candidates = self._candidates(rng, cells[:, 8], active)
        order = rng.permuted(np.tile(np.arange(CANDIDATES), (count, 1)), axis=1)
        candidates = np.take_along_axis(candidates, order[..., None], axis=1)
        return Puzzles(np.concatenate([cells[:, :8], candidates], 1), order.argmin(axis=1), active)

    def _ruleless(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Cells whose top two rows are neither both constant nor both all different."""
        cells = np.zeros((count, 3, 3, len(self.sizes)), int)
        while True:
            changes = (cells[:, :2] != np.roll(cells[:, :2], 1, axis=2)).sum(axis=2)
            suggestive = (changes == 0).all(axis=1) | (changes == 3).all(axis=1)
            if not suggestive.any():
                return cells
            fresh = rng.integers(self.sizes, size=cells.shape)
            cells = np.where(suggestive[:, None, None], fresh, cells)

    def _candidates(
        self, rng: np.random.Generator, answers: np.ndarray, active: np.ndarray
    ) -> np.ndarray:
        """The answer, then five wrong candidates that differ from each other where they can."""
        candidates = np.repeat(answers[:, None], CANDIDATES, axis=1)
        for slot in range(1, CANDIDATES):
            todo = np.arange(len(answers))
            tries = 0
            while todo.size:
                drawn = rng.integers(self.sizes, size=answers[todo].shape)
                if self._hard:
                    broken = (rng.random(drawn.shape) + active[todo]).argmax(axis=1)
                    kept = active[todo] & (np.arange(len(self.sizes)) != broken[:, None])
                    drawn = np.where(kept, answers[todo], drawn)
                candidates[todo, slot] = drawn
                is_wrong = ((drawn != answers[todo]) & active[todo]).any(axis=1)
                repeats = (candidates[todo, :slot] == drawn[:, None]).all(axis=2).any(axis=1)
                tries += 1
                todo = todo[~is_wrong | (repeats & (tries < _TRIES_FOR_DISTINCT))]
        return candidates
