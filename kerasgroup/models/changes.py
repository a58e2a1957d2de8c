"""Which latents differ within a pair, judged from the encoder's outputs alone."""

from keras import ops

from kerasgroup import gaussians
from kerasgroup.backend import Logs, Tensor
from kerasgroup.models import contrast

# The symmetric KL, in nats, of two equally wide posteriors whose means are √2 widths apart.
_CHANGED_DIVERGENCE = 1.0


def by_distance(first: Logs, second: Logs, least: Tensor = contrast.TOLERANCE) -> Tensor:
    return ops.abs(first["mean"] - second["mean"]) > least


def by_divergence(first: Logs, second: Logs) -> Tensor:
    halves = ((half["mean"], half["log_variance"]) for half in (first, second))
    divergences = gaussians.symmetric_kl(*halves)
    # The midpoint rule alone would find a change in every pair, however alike.
    stands_out = ops.logical_not(gaussians.below_midpoint(divergences))
    return ops.logical_and(stands_out, divergences > _CHANGED_DIVERGENCE)


def by_default(first: Logs, second: Logs) -> Tensor:
    return (by_divergence if "log_variance" in first else by_distance)(first, second)
