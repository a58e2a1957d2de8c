"""Contrastive terms, as functions of the codes of pairs."""

from keras import ops

from kerasgroup.backend import Tensor
from kerasgroup.errors import UsageError

# Two values of a code agree when they are within this distance.
TOLERANCE = 1.5
# It starts so wide that the score is a plain L1 distance, which sorts factors into separate
# codes before any code is asked for precision.
FIRST_TOLERANCE = 10.0
_NARROWING_SHARE = 0.6
# The weight of the dependence between codes, beside the cross-entropy.
INDEPENDENCE = 3.0
# Latents times observations squared: a gigabyte for each tensor of that size.
MAX_COMPARISONS = 2**28


def tolerance_at(progress: Tensor) -> Tensor:
    """The tolerance after that share of the training."""
    return TOLERANCE + (FIRST_TOLERANCE - TOLERANCE) * ops.relu(1 - progress / _NARROWING_SHARE)


def _agreement(left: Tensor, right: Tensor, tolerance: Tensor) -> Tensor:
    """About `tolerance` for equal values, falling to zero as they part."""
    return ops.softplus(tolerance - ops.abs(left - right))


def _correlations(values: Tensor, mask: Tensor, floor: float) -> Tensor:
    """Between the rows of `values`, over the columns in `mask`; zero on the diagonal.

    `floor` is added to each variance, so that a constant row correlates with nothing.
    """
    count = ops.maximum(ops.sum(mask), 1.0)
    centred = (values - ops.sum(values * mask, axis=1, keepdims=True) / count) * mask
    covariance = ops.matmul(centred, ops.transpose(centred)) / count
    diagonal = ops.eye(values.shape[0])
    scales = ops.rsqrt(ops.sum(covariance * diagonal, axis=1) + floor)
    return covariance * scales * scales[:, None] * (1 - diagonal)


def check_size(first: Tensor) -> None:
    """Refuses a batch whose comparisons would not fit in memory, given one half's codes."""
    if first.shape[0] is not None and first.shape[1] * (2 * first.shape[0]) ** 2 > MAX_COMPARISONS:
        raise UsageError(
            f"{first.shape[0]:,} pairs with {first.shape[1]} latents make more than the limit of "
            f"{MAX_COMPARISONS:,} comparisons a step. Use a smaller batch_size."
        )


def info_nce_and_dependence(
    first: Tensor, second: Tensor, weights: Tensor, tolerance: Tensor, alike: Tensor = 0.0
) -> tuple[Tensor, Tensor]:
    """Compares every two observations of a batch, given codes of shape (pairs, codes).

    Args:
        alike: of shape (2 · pairs, 2 · pairs); 1 where two observations look too much alike to
            count as unrelated.

    Returns:
        The cross-entropy of picking each observation's partner from all the others; and the
        dependence between codes, as the summed squared correlations of their agreements among
        unrelated observations.
    """
    check_size(first)
    pairs = ops.shape(first)[0]
    columns = ops.transpose(ops.concatenate([first, second]))
    everyone = _agreement(columns[:, :, None], columns[:, None, :], tolerance)
    flat = ops.reshape(everyone, (first.shape[1], -1))
    rows = ops.arange(2 * pairs)
    is_self = ops.cast(rows[:, None] == rows, "float32")
    is_partner = ops.cast(ops.abs(rows[:, None] - rows) == pairs, "float32")
    is_unrelated = (1 - is_self - is_partner) * (1 - alike)
    logits = ops.reshape(ops.matmul(weights[None], flat), ops.shape(is_self))
    logits -= 1e9 * (1 - is_partner - is_unrelated)
    cross_entropy = -ops.mean(ops.sum(is_partner * ops.log_softmax(logits), axis=1))
    unrelated = ops.reshape(is_unrelated, (-1,))
    return cross_entropy, ops.sum(ops.square(_correlations(flat, unrelated, 1e-3))) / 2


def redundancy(first: Tensor, second: Tensor, weights: Tensor, tolerance: Tensor) -> Tensor:
    """Σ w_i · w_j over codes that change together within pairs. Only the weights feel it."""
    within_pairs = ops.stop_gradient(ops.transpose(_agreement(first, second, tolerance)))
    correlations = _correlations(within_pairs, ops.ones_like(first[:, 0]), 1e-6)
    # Different factors change together a little, since some pairs redraw more than others.
    # The fourth power keeps copies of one factor and all but drops that.
    return ops.sum(ops.relu(correlations) ** 4 * weights * weights[:, None]) / 2


def l1_info_nce(first: Tensor, later: Tensor, alike: Tensor) -> Tensor:
    """The cross-entropy of picking each frame's own later one, with logits of -2‖a - b‖₁.

    Args:
        first, later: codes of shape (windows, codes).
        alike: of shape (windows, windows); 1 on answers that don't count as wrong.
    """
    rows = ops.arange(ops.shape(first)[0])
    is_own = ops.cast(rows[:, None] == rows, "float32")
    logits = -2 * ops.sum(ops.abs(first[:, None] - later), axis=-1) - 1e9 * alike * (1 - is_own)
    return -ops.mean(ops.sum(is_own * ops.log_softmax(logits), axis=1))
