"""Where a clip ends although its file goes on: at a cut, or at a hole in time."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kerasgroup.preprocessing import Preprocessing

_SIDE = 16
_NEIGHBOURS = 4
_TIMES_THE_NEIGHBOURS = 4
# A cut changes this share of the picture, each place by this share of the mean change.
_SHARE_OF_PICTURE = 0.5
_SHARE_OF_MEAN = 0.25
_SHARE_OF_UNRELATED = 0.25
# Of the full range. Compression gives less, at a key frame.
_LEAST_CHANGE = 4 / 255
# With more sudden changes than this, they are what the data is about.
_MOST_SUDDEN = 0.1
_STEADY_SHARE = 0.9


def _around(values: np.ndarray) -> np.ndarray:
    """For each value, those on either side of it, sorted."""
    windows = sliding_window_view(np.pad(values, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1)
    return np.sort(np.delete(windows, _NEIGHBOURS, axis=1), axis=1)


def usual_step(times: np.ndarray) -> float:
    """The median of the steps forward; 0 if there is none."""
    steps = np.diff(times)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def is_steady(times: np.ndarray) -> bool:
    """Whether most steps in time are alike."""
    if not (usual := usual_step(times)):
        return True
    deviations = np.abs(np.nan_to_num(np.diff(times) - usual))
    return bool(np.mean(deviations <= usual / 4) >= _STEADY_SHARE)


def holes(times: np.ndarray, only_steady: bool = False) -> np.ndarray:
    """The frames that follow missing ones. `times` may hold NaN where they are not known.

    Args:
        only_steady: finds none unless most steps are alike.
    """
    if not (usual := usual_step(times)):
        return np.zeros(0, int)
    steps = np.nan_to_num(np.diff(times), nan=usual)
    if is_steady(times):
        return np.flatnonzero(steps > 1.75 * usual) + 1
    if only_steady:
        return np.zeros(0, int)
    # At a varying rate, only a long wait shows that something is missing.
    return np.flatnonzero(steps > _TIMES_THE_NEIGHBOURS * _around(steps)[:, -2].clip(usual)) + 1


def find(blocks: Iterable[np.ndarray], scaling: Preprocessing) -> np.ndarray:
    """The frames that start a new shot: most of the picture changes at once, and that is rare."""
    height, width, channels = scaling.shape
    steps = max(1, height // _SIDE), max(1, width // _SIDE)
    small = Preprocessing(
        (-(-height // steps[0]), -(-width // steps[1]), channels),
        scaling.kind,
        value_range=scaling.value_range,
    )
    rng = np.random.default_rng(0)
    parts = []
    shown = np.zeros((0, small.size), np.float32)
    last = None
    for block in blocks:
        seen = small.scaled(small.check(block[:, :: steps[0], :: steps[1]])).reshape(len(block), -1)
        moves = np.abs(np.diff(seen if last is None else np.concatenate([last, seen]), axis=0))
        mean = moves.mean(axis=1)
        parts.append(np.stack([mean, (moves > _SHARE_OF_MEAN * mean[:, None]).mean(axis=1)]))
        shown = rng.permutation(np.concatenate([shown, seen[:: len(seen) // 64 + 1]]))[:256]
        last = seen[-1:]
    change, spread = np.concatenate(parts, axis=1)
    if len(change) <= _NEIGHBOURS:
        return np.zeros(0, int)
    unrelated = np.abs(shown - np.roll(shown, 1, axis=0)).mean()
    is_large = change > max(_LEAST_CHANGE, _SHARE_OF_UNRELATED * unrelated)
    padded = np.pad(change, 1, "reflect")
    is_sudden = is_large & (change > _TIMES_THE_NEIGHBOURS * np.minimum(padded[:-2], padded[2:]))
    is_cut = is_large & (spread > _SHARE_OF_PICTURE)
    # The second largest, since a flash or a short shot puts two cuts side by side.
    is_cut &= change > _TIMES_THE_NEIGHBOURS * _around(change)[:, -2]
    if is_sudden.sum() > max(2, _MOST_SUDDEN * len(change)) or not change[~is_cut].any():
        return np.zeros(0, int)
    return np.flatnonzero(is_cut) + 1
