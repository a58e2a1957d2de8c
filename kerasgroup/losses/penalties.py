"""Penalties on a batch of codes or posteriors."""

import math

from keras import ops

from kerasgroup.backend import Tensor
from kerasgroup.losses.gaussians import Gaussian


def total_correlation(latents: Tensor, posteriors: Gaussian) -> Tensor:
    """Chen et al.'s estimate from a batch, less a constant that depends on the data's size."""
    mean, log_variance = posteriors
    distances = ops.square(latents[:, None] - mean) * ops.exp(-log_variance)
    # Of each sample, under each posterior, for each latent.
    log_densities = -0.5 * (distances + log_variance + math.log(2 * math.pi))
    joint = ops.logsumexp(ops.sum(log_densities, axis=2), axis=1)
    marginals = ops.sum(ops.logsumexp(log_densities, axis=1), axis=1)
    return ops.mean(joint - marginals)


def covariance_distance(
    mean: Tensor, variance: Tensor, weight: float, on_diagonal: float
) -> Tensor:
    """The weighted squared distance from the identity of Cov(mean) + diag(variance).

    The diagonal's weight is `on_diagonal` times that of the other entries.
    """
    centred = mean - ops.mean(mean, axis=0)
    identity = ops.eye(mean.shape[1])
    count = ops.cast(ops.shape(mean)[0], "float32")
    covariance = ops.matmul(ops.transpose(centred), centred) / count + identity * variance
    weights = weight * (1 + identity * (on_diagonal - 1))
    return ops.sum(weights * ops.square(covariance - identity))


def laplace_cross_entropy(gaussian: Gaussian, rate: float) -> Tensor:
    """The mean of -log Laplace(x; 0, 1 / rate) for x drawn from `gaussian`, entry by entry."""
    mean, log_variance = gaussian
    width = math.sqrt(2) * ops.exp(log_variance / 2)
    ratio = mean / width
    distance = width / math.sqrt(math.pi) * ops.exp(-ops.square(ratio)) + mean * ops.erf(ratio)
    return rate * distance - math.log(rate / 2)


def density(changes: Tensor) -> Tensor:
    """The mean of ‖Δ‖₁ - ‖Δ‖₂ over rows: 0 if one code changes at a time, however far."""
    lengths = ops.sqrt(ops.sum(ops.square(changes), axis=1) + 1e-8)
    return ops.mean(ops.sum(ops.abs(changes), axis=1) - lengths)
