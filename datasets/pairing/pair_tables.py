"""The pairs that a source offers when it is no full grid, and which of them are held out."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kerasgroup.datasets.sources import Source
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing

_HELD_OUT_EVERY = 10
_SHORTEST_STRETCH = 20
_STRETCHES = 50
_GUARD_FRAMES = 5
# In shares of the full range: changes under the first are noise, and over the second never are.
NOISE_RANGE = (8 / 255, 32 / 255)
# Where no value covers this much of the full range, both shrink in proportion.
FULL_CONTRAST = 0.5
_STILL_SHARE = 0.1
# These keep a few jumps in a slow video from taking over.
_LEAST_STILL_WEIGHT = 0.002
_MOST_CHANCE = 0.05
_SAMPLED_PAIRS = 256
_SAMPLED_VALUES = 1 << 23
_LAG = 4
_MOST_SUBSETS = 256
_MOST_PARTNERS = 4_000_000
_LEAST_PARTNERED = 0.5


class PairTable(NamedTuple):
    """`rows` has shape (pairs, 2). A pair is drawn in proportion to its weight.

    `later` has a column for each further frame of a window.
    """

    rows: np.ndarray
    weights: np.ndarray
    changed_index: np.ndarray | None = None
    later: np.ndarray | None = None


def _held_out_frames(clips: np.ndarray, gap: int) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the frames to train on, and of those to test on."""
    turn = _HELD_OUT_EVERY // 2
    lengths = np.bincount(clips)
    usable = np.flatnonzero(lengths > gap)
    held = np.isin(clips, usable[turn::_HELD_OUT_EVERY])
    if len(usable) >= _HELD_OUT_EVERY and held.mean() <= 2 / _HELD_OUT_EVERY:
        return ~held, held
    length = max(_SHORTEST_STRETCH, 4 * gap, len(clips) // _STRETCHES)
    if len(clips) < 5 * length:
        return np.ones(len(clips), bool), np.zeros(len(clips), bool)
    # The middle of every ten stretches, or of the whole if there are fewer.
    period = min(_HELD_OUT_EVERY * length, len(clips))
    offset = np.abs(np.arange(len(clips)) % period - period // 2)
    return offset > length // 2 + max(gap, _GUARD_FRAMES, length // 8), offset <= length // 2


def largest_change(scaling: Preprocessing, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each pair, the most that any one value changes, as a share of the full range."""
    if scaling.kind == "vector":
        # Standardised values span about four units.
        spans = np.abs(scaling.scaled(first) - scaling.scaled(second)) / 4
    elif first.dtype == np.uint8 and scaling.kind == "image":
        spans = np.maximum(first, second)
        spans -= np.minimum(first, second)
    else:
        spans = np.abs(scaling.scaled(first) - scaling.scaled(second))
    largest = spans.reshape(len(first), scaling.size).max(axis=1)
    return largest / 255 if largest.dtype == np.uint8 else largest


def noise_range(scaling: Preprocessing, observations: np.ndarray) -> tuple[float, float]:
    """`NOISE_RANGE` for data with the contrast of these observations."""
    extremes = observations.min(axis=0)[None], observations.max(axis=0)[None]
    share = min(1.0, float(largest_change(scaling, *extremes)[0]) / FULL_CONTRAST)
    return NOISE_RANGE[0] * share, NOISE_RANGE[1] * share


def largest_changes(source: Source, rows: np.ndarray) -> np.ndarray:
    """`largest_change` for pairs of rows."""
    scaling = source.preprocessing
    parts = np.array_split(rows, len(rows) * scaling.size // 2**21 + 1)
    halves = (map(source.observations, part.T) for part in parts)
    return np.concatenate([largest_change(scaling, *each) for each in halves])


def is_still(source: Source, rows: np.ndarray) -> np.ndarray:
    """Compares with the noise that the quietest tenth of the pairs shows."""
    changes = largest_changes(source, rows)
    count = int(np.clip(_SAMPLED_VALUES // source.preprocessing.size, 2, _SAMPLED_PAIRS))
    sampled = np.linspace(0, len(rows) - 1, count, dtype=int)
    shown = source.observations(np.append(rows[sampled, 0], rows[changes.argmax()]))
    quiet = np.quantile(changes, 0.1)
    still = changes <= np.clip(2 * quiet, *noise_range(source.preprocessing, shown))
    if still.mean() <= 1 - _STILL_SHARE:
        return still
    # Nearly all pairs change alike. Unlike noise, a steady movement adds up over time.
    first, second = rows[sampled].T
    farther = np.stack([first, np.minimum(first + _LAG * (second - first), len(source) - 1)], 1)
    is_moving = np.quantile(largest_changes(source, farther), 0.1) > _LAG / 2 * quiet > 0
    return changes < quiet / 2 if is_moving else still


def _later_frames(
    rows: np.ndarray, offsets: np.ndarray, clips: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """Stops at the end of a clip, and at the border between training and held-out frames."""
    ends = np.flatnonzero(np.append((np.diff(clips) != 0) | np.diff(allowed), True))
    last = ends[np.searchsorted(ends, rows[:, 1])]
    return np.minimum(rows[:, :1] + offsets, last[:, None])


def of_sequence(
    source: Source, gap: int, held_out: bool, window: Sequence[int] = (1,)
) -> PairTable:
    """Frames `gap` apart in one clip. Still pairs get about a tenth of the weight at most."""
    clips = source.clips
    assert clips is not None
    first = np.flatnonzero(clips[:-gap] == clips[gap:])
    allowed = _held_out_frames(clips, gap)[held_out]
    first = first[allowed[first] & allowed[first + gap]]
    rows = np.stack([first, first + gap], axis=1)
    if not len(rows) and not held_out:
        raise UsageError(
            f"{source.name} has no two frames {gap} apart: its longest clip has "
            f"{np.bincount(clips).max():,}."
        )
    if not len(rows):
        return PairTable(rows, np.ones(0))
    still = is_still(source, rows)
    moving = (~still).sum()
    in_all = max(_STILL_SHARE / (1 - _STILL_SHARE) * moving, 1 / _MOST_CHANCE - moving)
    weight = in_all / max(1, still.sum())
    weights = np.where(still, np.clip(weight, _LEAST_STILL_WEIGHT, 1), 1.0)
    later = _later_frames(rows, gap * np.array(window[1:], int), clips, allowed)
    return PairTable(rows, weights, later=later)


def of_list(source: Source, held_out: bool) -> PairTable:
    """Holds out a tenth of the observations, with as few pairs across the divide as it can."""
    from scipy import sparse

    rows = source.listed
    count = len(source)
    assert rows is not None
    held = np.zeros(count, bool)
    if len(rows) >= 2 * _HELD_OUT_EVERY:
        links = sparse.coo_array((np.ones(len(rows)), tuple(rows.T)), (count, count))
        groups = sparse.csgraph.connected_components(links, directed=False)[1]
        order = np.argsort(np.random.default_rng(0).permutation(count)[groups], kind="stable")
        held[order[-2 * (count // (2 * _HELD_OUT_EVERY)) or count :]] = True
    # Where nearly every pair touches those, as in a star, nothing can be spared.
    if (~held[rows]).all(axis=1).mean() < 0.5:
        held[:] = False
    rows = rows[(held[rows] == held_out).all(axis=1)]
    return PairTable(rows, np.ones(len(rows)))


def _subsets(factors: int, size: int, most: int, rng: np.random.Generator) -> list[list[int]]:
    if math.comb(factors, size) <= max(most, factors):
        return [list(subset) for subset in itertools.combinations(range(factors), size)]
    return [rng.permutation(factors)[:size].tolist() for _ in range(most)]


def _partners(keys: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Links each row that shares its key to a random other row with that key."""
    order = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    places = np.flatnonzero(np.repeat(counts, counts) > 1)
    # Small data can afford several partners a row.
    places = np.tile(places, int(np.clip(20_000 // len(keys), 1, 16)))
    starts = np.repeat(starts, counts)[places]
    counts = np.repeat(counts, counts)[places]
    others: np.ndarray = starts + (places - starts + rng.integers(1, counts)) % counts
    return np.stack([order[places], order[others]], axis=1)


def of_partial_grid(source: Source, chance_of_size: dict[int, float]) -> PairTable:
    """Frees some factors of a row, and takes another row that agrees with it in all the rest."""
    rng = np.random.default_rng(0)
    labels = source.factors(np.arange(len(source)))
    # A random number for each value, so that equal sums mean equal values.
    indices = (np.unique(column, return_inverse=True)[1] for column in labels.T)
    hashes = np.stack([rng.integers(2**63, size=i.max() + 1, dtype=np.uint64)[i] for i in indices])
    whole = hashes.sum(axis=0)
    most = max(1, _MOST_SUBSETS // len(chance_of_size))
    partnered = np.zeros(len(source), bool)
    parts = []
    for size, chance in chance_of_size.items():
        subsets = _subsets(len(hashes), size, most, rng)
        for subset in subsets:
            rows = _partners(whole - hashes[subset].sum(axis=0), rng)
            partnered[rows[:, 0]] = True
            share = chance / len(subsets) * len(rows)
            rows = rng.permutation(rows)[: _MOST_PARTNERS // len(chance_of_size) // len(subsets)]
            weights = np.full(len(rows), share / max(1, len(rows)))
            parts.append((rows, weights, rng.choice(subset, len(rows)).astype(np.int32)))
    if partnered.mean() < _LEAST_PARTNERED:
        raise UsageError(
            f"Only {partnered.sum():,} of the {len(source):,} rows of {source.name} have a "
            f"partner that differs in at most {max(chance_of_size)} of the factors "
            f"({', '.join(source.factor_names)}); half are needed. Raise k, round continuous "
            "factors, or drop columns that are not factors."
        )
    return PairTable(*map(np.concatenate, zip(*parts, strict=True)))
