"""Which latents differ within a pair, judged from the encoder's outputs alone."""

import numpy as np
from keras import ops

from kerasgroup.backend import Encoded, Tensor
from kerasgroup.datasets.pairing import pair_tables
from kerasgroup.losses import contrastive, gaussians
from kerasgroup.preprocessing import Preprocessing

# The symmetric KL, in nats, of two equally wide posteriors whose means are √2 widths apart.
_CHANGED_DIVERGENCE = 1.0
# Four standard deviations of Gaussian noise.
_MEDIANS_OF_NOISE = 6.0
_STILL_QUANTILE = 0.999
# Of a latent's usual move, for data without any noise.
_LEAST_SHARE = 0.1
_ROUNDING = 1e-4


def noise_floor(
    scaling: Preprocessing, sample: dict[str, np.ndarray], moves: np.ndarray
) -> np.ndarray:
    """The most that noise moves each latent, given its `moves` within the sample's pairs."""
    largest = pair_tables.largest_change(scaling, sample["first"], sample["second"])
    moves = np.abs(moves)
    # A median, since even the quietest pairs may move a few factors.
    floor = _MEDIANS_OF_NOISE * np.median(moves[largest <= np.quantile(largest, 0.1)], axis=0)
    still = moves[largest <= pair_tables.noise_range(scaling, sample["first"])[0]]
    if scaling.kind != "vector" and len(still):
        # Compression and flicker have far longer tails than a median shows.
        floor = np.maximum(floor, np.quantile(still, _STILL_QUANTILE, axis=0))
    # Other factors jog a latent while its own rests, as it does in over a quarter of all pairs.
    floor = np.maximum(floor, _MEDIANS_OF_NOISE * np.quantile(moves, 0.25, axis=0))
    return np.maximum(floor, _LEAST_SHARE * np.sqrt(np.mean(moves**2, axis=0))) + _ROUNDING


def by_distance(first: Encoded, second: Encoded, least: Tensor = contrastive.TOLERANCE) -> Tensor:
    return ops.abs(first["mean"] - second["mean"]) > least


def by_divergence(first: Encoded, second: Encoded) -> Tensor:
    halves = ((half["mean"], half["log_variance"]) for half in (first, second))
    divergences = gaussians.symmetric_kl(*halves)
    # The midpoint rule alone would find a change in every pair, however alike.
    stands_out = ops.logical_not(gaussians.below_midpoint(divergences))
    return ops.logical_and(stands_out, divergences > _CHANGED_DIVERGENCE)


def by_default(first: Encoded, second: Encoded) -> Tensor:
    return (by_divergence if "log_variance" in first else by_distance)(first, second)
