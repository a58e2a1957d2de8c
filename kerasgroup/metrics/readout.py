"""A small regression from a few codes to a label, tested on stretches of time that it never saw."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

LEAST_ROWS = 5
STRETCHES = 5
_MOST_ROWS = 10_000
_LANDMARKS = 32
# In standard deviations of a code. None is the linear map alone.
_LENGTHS = (None, 2.0, 0.7)
_PENALTIES = np.logspace(-3, 1, 5)
# The slopes are hardly penalised, so that far from any label the readout is a line.
_SLOPE_WEIGHT = 3.0
_LEAST_GAIN = 0.05
_MOST_STEPS = 5
_PREDICTED_AT_ONCE = 1 << 16


class _Design(NamedTuple):
    """Some codes, and Gaussian bumps of that length around landmarks in their space."""

    latents: tuple[int, ...]
    length: float | None


class Readout(NamedTuple):
    """
    Attributes:
        predicted: of shape (frames, targets).
        rows: the labelled frames that were used.
        held_out: what each of those was given by a readout made without its stretch.
        latents: the codes that are used.
        best: the code that predicts best alone.
    """

    predicted: np.ndarray
    rows: np.ndarray
    held_out: np.ndarray
    latents: tuple[int, ...]
    best: int


def stretches(rows: np.ndarray) -> np.ndarray:
    """A number for each of the rising rows. A stretch ends at the longest pause near its share."""
    pauses = np.diff(rows, prepend=rows[0])
    share = len(rows) / STRETCHES
    is_start = np.zeros(len(rows), bool)
    for place in np.rint(share * np.arange(1, STRETCHES)).astype(int):
        near = place + np.array(sorted(range(-int(share / 3), int(share / 3) + 1), key=abs))
        is_start[near[pauses[near].argmax()]] = True
    return np.cumsum(is_start)


class _Problem:
    """Ridge regressions, from sums by stretch, so that leaving some out costs one small solve."""

    def __init__(self, codes: np.ndarray, targets: np.ndarray, stretch: np.ndarray) -> None:
        self._codes = codes
        self._targets = targets
        self._members = [stretch == each for each in range(STRETCHES)]
        self._landmarks = codes[:: -(-len(codes) // _LANDMARKS)]
        self._sums = functools.cache(self._sums_by_stretch)

    def features(self, codes: np.ndarray, design: _Design) -> np.ndarray:
        own = codes[:, design.latents]
        parts = [np.ones((len(own), 1)), _SLOPE_WEIGHT * own]
        if design.length:
            landmarks = self._landmarks[:, design.latents]
            width = 2 * design.length**2 * len(design.latents)
            bumps, among = (
                np.exp(-cdist(x, landmarks, "sqeuclidean") / width) for x in (own, landmarks)
            )
            # Whitened, the penalty is that of kernel ridge regression (Nyström's method).
            sizes, axes = np.linalg.eigh(among)
            parts.append(bumps @ (axes[:, sizes > 1e-5] / np.sqrt(sizes[sizes > 1e-5])))
        return np.hstack(parts)

    def _sums_by_stretch(self, design: _Design) -> tuple[np.ndarray, ...]:
        features = self.features(self._codes, design)
        parts = [(features[own], self._targets[own]) for own in self._members]
        return tuple(
            map(np.array, zip(*((x.T @ x, x.T @ y, np.sum(y * y)) for x, y in parts), strict=True))
        )

    def weights(self, design: _Design, is_used: np.ndarray) -> np.ndarray:
        """Of shape (penalties, ..., features, targets), for masks of shape (..., stretches)."""
        gram, moments = (np.tensordot(is_used, each, 1) for each in self._sums(design)[:2])
        is_penalised = np.diag(np.arange(gram.shape[-1]) > 0)
        ridges = _PENALTIES.reshape(-1, *[1] * gram.ndim) * is_penalised
        return np.linalg.solve(gram + ridges, moments[None])

    def _error(self, design: _Design, is_used: np.ndarray) -> tuple[float, _Design, int]:
        """The least cross-validated squared error within those stretches, and its penalty."""
        gram, moments, squares = (each[is_used] for each in self._sums(design))
        weights = self.weights(design, (is_used & ~np.eye(STRETCHES, dtype=bool))[is_used])
        errors = squares.sum() + np.sum(weights * (gram @ weights - 2 * moments), axis=(1, 2, 3))
        return max(errors.min(), 0.0), design, int(errors.argmin())

    def choose(self, is_used: np.ndarray) -> tuple[_Design, int, int]:
        """Adds codes while they help. Returns the design, its penalty, and the first code."""

        def best_of(subsets: list[tuple[int, ...]]) -> tuple[float, _Design, int]:
            designs = (_Design(subset, length) for subset in subsets for length in _LENGTHS)
            return min((self._error(each, is_used) for each in designs), key=lambda x: x[0])

        every = tuple(range(self._codes.shape[1]))
        best = best_of([(latent,) for latent in every])
        (first,) = best[1].latents
        # The fewer the labels, the likelier a code is to seem useful by chance.
        share = 1 - max(_LEAST_GAIN, 8 / (len(self._codes) + 5))
        for _ in range(min(_MOST_STEPS, len(every) - 1)):
            known = best[1].latents
            larger = best_of([tuple(sorted({*known, new})) for new in every if new not in known])
            if larger[0] >= share * best[0]:
                break
            best = larger
        if (whole := best_of([every]))[0] < share * best[0]:
            best = whole
        return best[1], best[2], first


@threadpool_limits.wrap(1, "blas")
def fit(codes: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> Readout:
    """Predicts the targets of all frames. The choice of codes is cross-validated too.

    Args:
        codes: of all frames in order, of shape (frames, codes). Each must vary.
        rows: the labelled frames, rising; at least five.
        targets: their values, of shape (rows, targets).
    """
    step = -(-len(rows) // _MOST_ROWS)
    rows = rows[::step]
    targets = targets[::step]
    scaled = (codes - codes.mean(axis=0, dtype=float)) / codes.std(axis=0, dtype=float)
    centre = targets.mean(axis=0)
    stretch = stretches(rows)
    problem = _Problem(scaled[rows], targets - centre, stretch)

    def predict(codes: np.ndarray, is_used: np.ndarray) -> tuple[np.ndarray, _Design, int]:
        design, penalty, first = problem.choose(is_used)
        weights = problem.weights(design, is_used)[penalty]
        parts = np.split(codes, range(_PREDICTED_AT_ONCE, len(codes), _PREDICTED_AT_ONCE))
        values = np.concatenate([problem.features(part, design) @ weights for part in parts])
        return values + centre, design, first

    others = ~np.eye(STRETCHES, dtype=bool)
    tests = [predict(scaled[rows[stretch == i]], others[i])[0] for i in range(STRETCHES)]
    predicted, design, first = predict(scaled, np.ones(STRETCHES, bool))
    return Readout(predicted, rows, np.concatenate(tests), design.latents, first)
