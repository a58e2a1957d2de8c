"""Pair samplers: which two rows make up each pair of each training step."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kerasgroup.datasets.grid import FactorGrid
from kerasgroup.datasets.pairing import pace, pair_tables
from kerasgroup.datasets.pairing.pair_tables import PairTable
from kerasgroup.datasets.sources import Source
from kerasgroup.errors import UsageError, check_choice, check_integer, check_settings

SAMPLERS = ("paper", "reference")
# The keys of a batch that hold observations, in the order of time.
VIEWS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
OPTION_NAMES = ("k", "sampler", "gap")
OPTIONS: dict[str, dict[str, Any]] = {
    "factors": {"k": "random", "sampler": "paper"},
    "sequence": {"gap": 1},
    "listed": {},
}
_EXPLANATIONS = {
    "factors": "drawn by their factors (see k)",
    "sequence": "frames of one clip (see gap)",
    "listed": "given ready-made",
}


class PairRows(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    changed_index: np.ndarray | None
    # The further frames of a window.
    later: Sequence[np.ndarray] = ()

    def by_key(self) -> dict[str, np.ndarray]:
        rows = dict(zip(VIEWS, (self.first, self.second, *self.later), strict=False))
        return rows if self.changed_index is None else rows | {"changed_index": self.changed_index}


class GridPairSampler:
    """Draws a factor vector, then redraws some of its factors to make the partner.

    A redrawn factor may keep its value, so two halves of a pair can be identical. The pairs of
    a step depend on (seed, step) alone, which is what makes a resumed run exact.

    Args:
        k: how many of the d factors are redrawn, from 1 to d-1, or "random" for a uniform
            choice in that range for each pair.
        sampler: "paper" redraws k factors. "reference" redraws 1 or k on the toss of a coin,
            as the paper's released code does, and SmallNORB's toy as well.
    """

    def __init__(
        self, grid: FactorGrid, k: int | str, sampler: str, batch_size: int, seed: int
    ) -> None:
        self.grid = grid
        self.factor_count = len(grid.sizes)
        self.k = k
        self.sampler = sampler
        self.batch_size = batch_size
        self.seed = seed

    def __call__(self, step: int) -> PairRows:
        rng = np.random.default_rng([self.seed, step])
        first, redrawn = self.grid.sample(rng, 2, self.batch_size)
        counts = self._redraw_counts(rng)[:, None]
        turn = rng.permuted(np.broadcast_to(np.arange(self.factor_count), first.shape), axis=1)
        second = np.asarray(np.where(turn < counts, redrawn, first))
        last_redrawn = np.argmax(turn == counts - 1, axis=1).astype(np.int32)
        variant, other = rng.integers(self.grid.variants, size=(2, self.batch_size))
        partners = self.grid.rows(second, other if self.sampler == "reference" else variant)
        return PairRows(self.grid.rows(first, variant), partners, last_redrawn)

    def _redraw_counts(self, rng: np.random.Generator) -> np.ndarray:
        if self.k == "random":
            counts = rng.integers(1, self.factor_count, self.batch_size)
        else:
            counts = np.full(self.batch_size, self.k)
        if self.sampler == "reference":
            return np.where(rng.random(self.batch_size) < 0.5, 1, counts)
        return counts


class TableSampler:
    """Draws from a fixed table of pairs, by weight."""

    def __init__(self, table: PairTable, batch_size: int, seed: int) -> None:
        self.table = table
        self.batch_size = batch_size
        self.seed = seed
        self.chances = table.weights / table.weights.sum()
        self._bounds = np.cumsum(self.chances)[:-1]

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(self._bounds, rng.random(self.batch_size), side="right")

    def __call__(self, step: int) -> PairRows:
        drawn = self._draw(np.random.default_rng([self.seed, step]))
        labels = self.table.changed_index
        first, second = self.table.rows[drawn].T
        later = () if self.table.later is None else tuple(self.table.later[drawn].T)
        return PairRows(first, second, None if labels is None else labels[drawn], later)


class HeldOutSampler(TableSampler):
    """Leaves out still pairs that were weighted down, and never repeats a pair in a batch.

    A contrastive loss would take the repeat for a wrong answer. Batches shrink to fit.
    """

    def __init__(self, table: PairTable, batch_size: int, seed: int) -> None:
        kept = table.weights == table.weights.max()
        rows = table.rows[kept]
        later = None if table.later is None else table.later[kept]
        moving = PairTable(rows, np.ones(len(rows)), later=later)
        super().__init__(moving, min(batch_size, len(rows)), seed)

    def _draw(self, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(len(self.table.rows), self.batch_size, replace=False)


PairSampler = GridPairSampler | TableSampler


def usable(source: Source, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a run's settings that say how this source is paired."""
    return {name: settings.get(name) for name in OPTIONS[source.pairing]}


def _factor_count(source: Source) -> int:
    return len(source.grid.sizes if source.grid else source.factor_names)


def checked(source: Source, given: Mapping[str, Any]) -> dict[str, Any]:
    """`k`, `sampler` and `gap` with their defaults; None where the data has no use for one."""
    defaults = OPTIONS[source.pairing]
    chosen = {name: given[name] for name in OPTION_NAMES if given.get(name) is not None}
    for name in chosen.keys() - defaults.keys():
        raise UsageError(
            f"{name} means nothing for {source.name}, whose pairs are "
            f"{_EXPLANATIONS[source.pairing]}. Leave it out."
        )
    options = dict.fromkeys(OPTION_NAMES) | defaults | chosen
    if source.pairing == "factors":
        if (count := _factor_count(source)) < 2:
            raise UsageError(f"Pairs need at least two factors that vary; {source.name} has one.")
        if options["k"] != "random":
            name = f"For {count} factors, k must be 'random', or else k"
            check_integer(name, options["k"], 1, count - 1)
        check_choice("sampler", options["sampler"], SAMPLERS)
    if options["gap"] not in (None, "auto"):
        check_integer("gap", options["gap"], 1, len(source))
    return options


def resolved(source: Source, given: Mapping[str, Any]) -> dict[str, Any]:
    """As `checked`, with a gap of "auto" measured."""
    options = checked(source, given)
    return options | ({"gap": pace.gap_for(source)} if options["gap"] == "auto" else {})


def _check_window(window: Sequence[int]) -> None:
    for multiple in window:
        check_integer("Each part of window", multiple)
    if not 0 < len(window) < len(VIEWS) or window[0] != 1 or (np.diff(window) <= 0).any():
        raise UsageError(
            f"window must rise from 1, as (1, 4) does, and have {len(VIEWS) - 1} parts at most; "
            f"got {window!r}."
        )


def create(
    source: Source,
    *,
    batch_size: int = 64,
    seed: int = 0,
    held_out: bool = False,
    window: Sequence[int] = (1,),
    **given: Any,
) -> PairSampler:
    """The sampler that suits a source. Labelled data has no held-out part."""
    check_settings(batch_size=batch_size, seed=seed)
    _check_window(window)
    k, sampler, gap = resolved(source, given).values()
    if source.pairing == "factors":
        return _by_factors(source, k, sampler, batch_size, seed)
    if source.pairing == "sequence":
        table = pair_tables.of_sequence(source, gap, held_out, window)
    else:
        table = pair_tables.of_list(source, held_out)
    if not len(table.rows):
        raise UsageError(f"{source.name} is too small to hold any pairs out.")
    return (HeldOutSampler if held_out else TableSampler)(table, batch_size, seed)


def _by_factors(source: Source, k: Any, sampler: str, batch_size: int, seed: int) -> PairSampler:
    if source.grid is not None:
        return GridPairSampler(source.grid, k, sampler, batch_size, seed)
    chances = dict.fromkeys(range(1, _factor_count(source)) if k == "random" else [k], 1.0)
    if sampler == "reference":
        chances[1] = chances.get(1, 0) + len(chances)
    return TableSampler(pair_tables.of_partial_grid(source, chances), batch_size, seed)
