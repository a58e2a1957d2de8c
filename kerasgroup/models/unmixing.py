"""The last step of `SparseMotion`: a linear map from candidate codes to the final latents."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, stats
from threadpoolctl import threadpool_limits

from kerasgroup import metrics

# Candidates, and directions among them, with less of the largest spread than this are unused.
_LEAST_SPREAD = 0.1
_LEAST_SPREAD_WITHIN_KIND = 0.25
_RANDOM_STARTS = 2
# Short recordings correlate their factors by chance, so correlation costs little.
_DECORRELATION = 0.3
_BINS = 16
# Two codes trace one curve if a mixture of them explains this share of their variance.
_ON_A_CURVE = 0.85
_TRIED_ANGLES = 36
_LAST_LATENTS_SPREAD = 0.2
# The rank correlation of a latent with its earlier self, and the unexplained variance of a new one.
_THE_SAME = 0.9
_NEW_SHARE = 0.5


class Affine(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.kernel + self.bias


def sparse_change_objective(matrix: np.ndarray, changes: np.ndarray) -> tuple[float, np.ndarray]:
    """Σ log mean|w·Δz| + d Σ log‖w‖ - (1 + d) log|det W| over columns w, and its gradient.

    For whitened codes z this is ICA's likelihood of Laplace changes, plus d times the total
    correlation of the codes. No column's length matters.
    """
    moved = changes @ matrix
    smoothed = np.sqrt(moved**2 + 1e-6 * np.mean(moved**2, axis=0) + 1e-18)
    sizes = smoothed.mean(axis=0)
    slopes = moved / smoothed + 1e-6 * moved * np.mean(1 / smoothed, axis=0)
    squares = np.sum(matrix**2, axis=0)
    d = _DECORRELATION
    value = np.log(sizes).sum() + d * np.log(squares).sum() / 2
    value -= (1 + d) * np.linalg.slogdet(matrix)[1]
    gradient = changes.T @ slopes / len(changes) / sizes + d * matrix / squares
    return value, gradient - (1 + d) * np.linalg.pinv(matrix).T


def sparse_directions(codes: np.ndarray, changes: np.ndarray, least_spread: float) -> np.ndarray:
    """Columns along which the changes are sparsest, as many as the codes have dimensions."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(codes, rowvar=False, bias=True)))
    used = variances > max(_LEAST_SPREAD_WITHIN_KIND**2 * variances[-1], least_spread**2)
    whitening = axes[:, used] / np.sqrt(variances[used])
    if (count := int(used.sum())) < 2:
        return whitening
    changes = changes @ whitening

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = sparse_change_objective(flat.reshape(count, count), changes)
        return value, gradient.ravel()

    slow_features = np.linalg.eigh(changes.T @ changes)[1]
    turns = stats.ortho_group.rvs(count, _RANDOM_STARTS, random_state=0)
    ends = (
        optimize.minimize(objective, start.ravel(), jac=True, method="L-BFGS-B")
        for start in (slow_features, *turns)
    )
    return whitening @ min(ends, key=lambda end: end.fun).x.reshape(count, count)


def explained_share(code: np.ndarray, features: np.ndarray) -> float:
    """The share of the features' variance that lies between the quantiles of one code."""
    edges = np.quantile(code, np.arange(1, _BINS) / _BINS)
    members = np.eye(_BINS, dtype=np.float32)[np.digitize(code, edges)]
    deviations = features - features.mean(axis=0)
    between = np.sum((members.T @ deviations) ** 2, axis=1) / members.sum(axis=0).clip(min=1)
    return float(between.sum() / (np.sum(deviations**2) + 1e-12))


def merge_curves(codes: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Replaces two directions that follow one factor, as a sine and a cosine do, by their chord."""
    angles = np.pi * np.arange(_TRIED_ANGLES) / _TRIED_ANGLES
    mixtures = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    for pair in itertools.combinations(range(directions.shape[1]), 2):
        # Whitened, since any two correlated codes lie near a line.
        variances, axes = np.linalg.eigh(np.cov(codes @ directions[:, pair], rowvar=False))
        plane = directions[:, pair] @ axes / np.sqrt(variances)
        points = codes @ plane
        shares = [explained_share(points @ mixture, points) for mixture in mixtures]
        if max(shares) > _ON_A_CURVE:
            chord = plane @ mixtures[np.argmax(shares)]
            return merge_curves(codes, np.c_[np.delete(directions, pair, axis=1), chord])
    return directions


def _directions(
    codes: np.ndarray, changes: np.ndarray, kinds: Sequence[str], measured: int
) -> np.ndarray:
    spreads = codes.std(axis=0)
    least = max(_LEAST_SPREAD * spreads.max(), 1e-4)
    columns = [np.zeros((len(kinds), 0))]
    for kind in dict.fromkeys(kinds):
        own = np.flatnonzero((np.array(kinds) == kind) & (spreads > least))
        if not len(own):
            continue
        directions = sparse_directions(codes[:, own], changes[:, own], least)
        if kind == "free":
            directions = merge_curves(codes[:, own], directions)
        if directions.shape[1] == 1 and own[0] < measured:
            # The others are blurred copies of it.
            own = own[:1]
            directions = np.ones((1, 1))
        columns.append(np.eye(len(kinds))[:, own] @ directions)
    return np.hstack(columns)


# These products are so small that threads only wait for each other, and on a busy machine for long.
@threadpool_limits.wrap(1, "blas")
def unmix(
    first: np.ndarray,
    second: np.ndarray,
    thumbnails: np.ndarray,
    latents: int,
    kinds: Sequence[str],
    measured: int = 0,
) -> tuple[Affine, Affine]:
    """Finds latents that change one at a time, the most important first and the spare ones 0.

    Args:
        first, second: the candidate codes of pairs, of shape (pairs, candidates).
        thumbnails: a flat row for each of the leading first observations. Importance and spread
            are measured on these alone.
        latents: how many to return.
        kinds: a name a candidate. Only those of one kind are mixed.
        measured: how many of the first candidates are exact measurements.

    Returns:
        The map from candidates to latents, and the least-squares map back.
    """
    centre = first.mean(axis=0, dtype=np.float64)
    codes = first - centre
    matrix = _directions(codes, np.float64(second) - first, kinds, measured)
    matrix /= (codes @ matrix).std(axis=0)
    covariances = codes.T @ codes @ matrix / len(codes)
    # A position or size grows with its candidates, and any other latent's rare events point up.
    strongest = np.abs(covariances * (matrix != 0)).argmax(axis=0)
    is_geometric = np.isin(np.array(kinds)[strongest], kinds[:measured])
    skews = np.mean((codes @ matrix) ** 3, axis=0)
    signs = np.where(is_geometric, covariances[strongest, range(len(strongest))], skews)
    matrix *= np.where(signs < 0, -1, 1)
    kept = np.argsort(-np.linalg.norm(covariances, axis=0), kind="stable")[:latents]
    typical = codes[: len(thumbnails)] @ matrix
    shares = np.array([explained_share(typical[:, i], thumbnails) for i in kept])
    matrix /= typical.std(axis=0).clip(min=0.1)
    order = np.argsort(-shares, kind="stable")
    importance = np.sqrt(shares[order] / shares.max(initial=1e-12))
    kernel = np.zeros((len(kinds), latents))
    spreads = _LAST_LATENTS_SPREAD + (1 - _LAST_LATENTS_SPREAD) * importance
    kernel[:, : len(kept)] = matrix[:, kept[order]] * spreads
    return _with_inverse(Affine(kernel, -centre @ kernel), first)


def _least_squares(inputs: np.ndarray, outputs: np.ndarray, least_share: float) -> Affine:
    """Directions with under that share of the inputs' largest spread are not used."""
    centres = [each.mean(axis=0, dtype=np.float64) for each in (inputs, outputs)]
    kernel = linalg.lstsq(inputs - centres[0], outputs - centres[1], cond=least_share)[0]
    return Affine(kernel, centres[1] - centres[0] @ kernel)


def _with_inverse(forward: Affine, candidates: np.ndarray) -> tuple[Affine, Affine]:
    return forward, _least_squares(forward(candidates), candidates, 1e-6)


@threadpool_limits.wrap(1, "blas")
def in_places_of(
    earlier: np.ndarray, candidates: np.ndarray, found: Affine
) -> tuple[Affine, Affine]:
    """Puts the latents of `unmix` in the order, direction and units of an earlier model's.

    An earlier latent that none of them matches is kept, as the candidates best reproduce it. A
    latent that says something new takes a spare place.

    Args:
        earlier, candidates: the earlier model's latents, and the candidates, of the same frames.
    """
    latents = found(candidates)
    kernel, bias = _least_squares(candidates, earlier, _LEAST_SPREAD / 10)
    matches = metrics.mcc(latents, earlier)
    spare = np.flatnonzero(~earlier.any(axis=0)).tolist()
    unplaced = np.flatnonzero(found.kernel.any(axis=0)).tolist()
    for place, own in enumerate(matches["matched_codes"]):
        if matches["per_factor"][place] >= _THE_SAME and own in unplaced:
            line = _least_squares(latents[:, [own]], earlier[:, [place]], 1e-6)
            kernel[:, place] = found.kernel[:, own] * line.kernel.item()
            bias[place] = line(found.bias[[own]]).item()
            unplaced.remove(own)
    for own in unplaced:
        known = candidates @ kernel + bias
        left = latents[:, own] - _least_squares(known, latents[:, own], 1e-6)(known)
        if spare and left.var() > _NEW_SHARE * latents[:, own].var():
            place = spare.pop(0)
            kernel[:, place] = found.kernel[:, own]
            bias[place] = found.bias[own]
    return _with_inverse(Affine(kernel, bias), candidates)
