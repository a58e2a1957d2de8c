"""How quickly a sequence changes, so that 10 and 100 frames a second give like pairs."""

import numpy as np

from kerasgroup.datasets.sources import Source
from kerasgroup.preprocessing import Preprocessing

_SAMPLED_FRAMES = 1024
_SAMPLED_VALUES = 1 << 26
# So coarse that neither noise nor fine texture counts as movement.
_THUMBNAIL_SIDE = 4
# Four gaps should take a frame this share of the way to an unrelated one.
_GAPS = 4
_SHARE = 0.2
_LONGEST_GAP = 256
_LEAST_GAPS_IN_DATA = 200


def thumbnails(preprocessing: Preprocessing, observations: np.ndarray, side: int) -> np.ndarray:
    """A flat row an observation: images as means of side x side cells, vectors standardised."""
    if preprocessing.kind == "vector":
        return preprocessing.scaled(observations)
    rows = []
    for part in np.array_split(observations, observations.size // 2**22 + 1):
        cells = preprocessing.scaled(part)
        for axis in (1, 2):
            length = cells.shape[axis]
            cell_of = np.arange(length) * min(side, length) // length
            weights = np.eye(cell_of[-1] + 1, dtype=np.float32)[cell_of] / np.bincount(cell_of)
            cells = np.moveaxis(np.tensordot(cells, np.float32(weights), (axis, 0)), -1, axis)
        rows.append(cells.reshape(len(part), np.prod(cells.shape[1:])))
    return np.concatenate(rows)


def gap_for(source: Source) -> int:
    """The gap for pairs of a sequence. Short clips, and short data, keep it small."""
    clips = source.clips
    scaling = source.preprocessing
    assert clips is not None
    rng = np.random.default_rng(0)
    count = int(np.clip(_SAMPLED_VALUES // scaling.size, 16, _SAMPLED_FRAMES))
    rows = np.sort(rng.integers(len(source), size=count))

    def seen(rows: np.ndarray) -> np.ndarray:
        return thumbnails(scaling, source.observations(rows), _THUMBNAIL_SIDE)

    starts = seen(rows)
    unrelated = np.linalg.norm(starts - rng.permutation(starts), axis=1).mean()
    room = np.searchsorted(clips, clips[rows], side="right") - rows

    def squared_distance(offset: int) -> float:
        fits = room > offset
        if fits.mean() < 0.5:
            return np.inf
        return np.linalg.norm(seen(rows[fits] + offset) - starts[fits], axis=1).mean() ** 2

    # Noise adds the same at any offset, and a steady movement four times as much at twice it.
    noise = 0.0
    if np.isfinite(at_two := squared_distance(2)):
        noise = max(0.0, (4 * squared_distance(1) - at_two) / 3)
    if noise > unrelated**2 / 2:
        return 1  # Neighbours are hardly related, so there is no pace to follow.
    wanted = noise + _SHARE**2 * (unrelated**2 - noise)
    gap = 1
    while gap < min(_LONGEST_GAP, len(source) // _LEAST_GAPS_IN_DATA):
        longer = max(gap + 1, round(1.25 * gap))
        # Halfway to the next candidate, so that the nearer of the two wins.
        if squared_distance(_GAPS * (gap + longer) // 2) >= wanted:
            break
        gap = longer
    return gap
