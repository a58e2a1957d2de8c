"""When each latent moves: from rest or a turn, to rest or the next turn."""

from typing import NamedTuple

import numpy as np

# In standard deviations of the latent.
_LEAST_CHANGE = 0.5
_TIMES_THE_NOISE = (2.0, 6.0)
# Of a latent's root-mean-square speed.
_LEAST_SPEED = 0.15
# Of a move, at either end: averaging makes it seem to start early and end late.
_TRIMMED = 0.02
# In lengths of its longest event.
_LONGEST_BURST = 4
_MEDIANS_IN_A_DEVIATION = 1.4826


class Events(NamedTuple):
    """An entry an event, in the order of their starts.

    Attributes:
        start, end: the rows before and after the move.
        size: the change, in standard deviations of the latent.
    """

    start: np.ndarray
    end: np.ndarray
    latent: np.ndarray
    before: np.ndarray
    after: np.ndarray
    size: np.ndarray


class Moment(NamedTuple):
    """Events at one time, as indices, the largest first."""

    start: int
    end: int
    events: list[int]


def _means(code: np.ndarray, clips: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the means of the window that ends with it and of the one that starts there."""
    rows = np.arange(len(code))
    first = np.maximum(rows - window + 1, np.searchsorted(clips, clips))
    stop = np.minimum(rows + window, np.searchsorted(clips, clips, side="right"))
    sums = np.append(0, np.cumsum(code, dtype=float))
    return (sums[1:] - sums[first]) / (rows + 1 - first), (sums[stop] - sums[:-1]) / (stop - rows)


def _of_latent(code: np.ndarray, spread: float, clips: np.ndarray, window: int) -> list[np.ndarray]:
    until, onward = _means(code, clips, window)
    speed = (onward[1:] - until[:-1]) * (np.diff(clips) == 0)
    # Second differences hardly see a smooth movement.
    bends = np.diff(code, 2)[clips[2:] == clips[:-2]]
    deviation = _MEDIANS_IN_A_DEVIATION * np.median(np.abs(bends)) / 6**0.5 if len(bends) else 0
    noise = deviation * np.sqrt(2 / window)
    least = max(_TIMES_THE_NOISE[0] * noise, _LEAST_SPEED * np.sqrt(np.mean(speed**2)))
    direction = np.sign(speed) * (np.abs(speed) > least)
    turns = np.flatnonzero(np.diff(direction, prepend=0, append=0))
    start, end = (each[direction[turns[:-1]] != 0] for each in (turns[:-1], turns[1:]))
    before = until[start]
    after = onward[end]
    is_event = np.abs(after - before) > max(_LEAST_CHANGE * spread, _TIMES_THE_NOISE[1] * noise)
    way = np.append(0, np.cumsum(np.abs(speed)))
    margin = _TRIMMED * (way[end] - way[start])
    start = np.searchsorted(way, way[start] + margin, side="right") - 1
    end = np.searchsorted(way, way[end] - margin)
    return [each[is_event] for each in (start, end, before, after, (after - before) / spread)]


def find(codes: np.ndarray, spreads: dict[int, float], clips: np.ndarray, window: int) -> Events:
    """The moves of at least half a standard deviation that stand clear of the noise.

    Args:
        spreads: the standard deviation of each latent to look at.
        window: how many frames to average over.
    """
    parts = [[np.zeros(0, int)] * 6]
    for latent, spread in spreads.items() if len(codes) > 1 else ():
        start, end, *rest = _of_latent(codes[:, latent], spread, clips, window)
        parts.append([start, end, np.full(len(start), latent), *rest])
    found = [np.concatenate(each) for each in zip(*parts, strict=True)]
    return Events(*(each[np.argsort(found[0], kind="stable")] for each in found))


def _bursts(events: Events) -> np.ndarray:
    """A number an event, shared by those with only short pauses between them."""
    reach = np.maximum.accumulate(events.end)
    pause = np.median(events.end - events.start) / 2 if len(reach) else 0
    return np.cumsum(events.start > np.append(0, reach[:-1]) + pause)


def largest(events: Events, count: int) -> list[Moment]:
    """The largest events, each with the rest of its burst.

    Where something always moves, bursts are long, and an event takes only those that it overlaps.
    """
    sizes = np.abs(events.size)
    bursts = _bursts(events)
    moments: list[Moment] = []
    while len(moments) < count and sizes.any():
        leader = int(sizes.argmax())
        members = np.flatnonzero(bursts == bursts[leader])
        start = events.start[members]
        end = events.end[members]
        if end.max() - start.min() > _LONGEST_BURST * (end - start).max():
            overlaps = (start <= events.end[leader]) & (end >= events.start[leader])
            members = members[overlaps & (sizes[members] > 0)]
        members = members[np.argsort(-sizes[members], kind="stable")]
        sizes[members] = 0
        span = int(events.start[members].min()), int(events.end[members].max())
        moments.append(Moment(*span, members.tolist()))
    return moments
