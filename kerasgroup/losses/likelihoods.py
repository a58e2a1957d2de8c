"""How badly a decoder's outputs fit their targets."""

from keras import ops

from kerasgroup.backend import Tensor


def bernoulli(targets: Tensor, logits: Tensor) -> Tensor:
    """Each image's negative log-likelihood, for targets in 0..1."""
    # The usual form with max and abs has the wrong gradient at a logit of exactly zero.
    return ops.sum(ops.softplus(logits) - logits * targets, axis=(1, 2, 3))


def unit_gaussian(targets: Tensor, means: Tensor) -> Tensor:
    """Each vector's negative log-likelihood, less its constant."""
    return 0.5 * ops.sum(ops.square(means - targets), axis=1)


def unexplained_share(targets: Tensor, predicted: Tensor) -> Tensor:
    """The share of the targets' variance that is left by a prediction of their deviations.

    Predictions are in units of the root of the targets' mean variance.
    """
    deviations = targets - ops.mean(targets, axis=0)
    scale = ops.sqrt(ops.mean(ops.square(deviations)) + 1e-8)
    return ops.mean(ops.square(predicted - deviations / scale))
