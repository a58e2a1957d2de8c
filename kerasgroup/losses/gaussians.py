"""Diagonal Gaussians as (mean, log variance) pairs. Nothing here is summed over latents."""

import math

from keras import ops

from kerasgroup.backend import Tensor

Gaussian = tuple[Tensor, Tensor]


def kl_to_prior(gaussian: Gaussian) -> Tensor:
    """KL(gaussian ‖ standard normal)."""
    mean, log_variance = gaussian
    return 0.5 * (ops.square(mean) + ops.exp(log_variance) - log_variance - 1)


def kl(first: Gaussian, second: Gaussian) -> Tensor:
    """KL(first ‖ second), exactly zero for equal arguments."""
    log_ratio = first[1] - second[1]
    distance = ops.square(first[0] - second[0]) * ops.exp(-second[1])
    return 0.5 * (ops.expm1(log_ratio) - log_ratio + distance)


def symmetric_kl(first: Gaussian, second: Gaussian) -> Tensor:
    return 0.5 * (kl(first, second) + kl(second, first))


def mean_average(first: Gaussian, second: Gaussian) -> Gaussian:
    """GVAE's rule: the mean of the means, and the mean of the variances."""
    # softplus rather than logaddexp, whose max and abs have a kink at equal variances.
    log_sum = first[1] + ops.softplus(second[1] - first[1])
    return (first[0] + second[0]) / 2, log_sum - math.log(2)


def product(first: Gaussian, second: Gaussian) -> Gaussian:
    """ML-VAE's rule: the normalised product of the two densities."""
    log_ratio = first[1] - second[1]
    mean = first[0] + ops.sigmoid(log_ratio) * (second[0] - first[0])
    return mean, first[1] - ops.softplus(log_ratio)


def doubled_product(first: Gaussian, second: Gaussian) -> Gaussian:
    """ML-VAE's rule in the paper's released code: the product, with twice its variance."""
    mean, log_variance = product(first, second)
    return mean, log_variance + math.log(2)


def below_midpoint(divergences: Tensor) -> Tensor:
    """Per row, the entries under (largest + smallest) / 2; none if all are equal."""
    largest = ops.max(divergences, axis=-1, keepdims=True)
    smallest = ops.min(divergences, axis=-1, keepdims=True)
    return divergences < (largest + smallest) / 2


def below_largest(divergences: Tensor, count: int) -> Tensor:
    """Per row, all but the `count` largest entries and any that tie with them."""
    return divergences < ops.top_k(divergences, count)[0][..., -1:]


AVERAGES = {"mean": mean_average, "product": product, "doubled_product": doubled_product}
DIVERGENCES = {"kl": kl, "symmetric_kl": symmetric_kl}
