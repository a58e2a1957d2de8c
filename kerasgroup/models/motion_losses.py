"""The terms of the sparse motion objective, as functions of the codes of windows."""

from keras import ops

from kerasgroup.backend import Tensor


def info_nce(first: Tensor, later: Tensor, alike: Tensor) -> Tensor:
    """The cross-entropy of picking each frame's own later one, with logits of -2‖a - b‖₁.

    Args:
        first, later: codes of shape (windows, codes).
        alike: of shape (windows, windows); 1 on answers that don't count as wrong.
    """
    rows = ops.arange(ops.shape(first)[0])
    is_own = ops.cast(rows[:, None] == rows, "float32")
    logits = -2 * ops.sum(ops.abs(first[:, None] - later), axis=-1) - 1e9 * alike * (1 - is_own)
    return -ops.mean(ops.sum(is_own * ops.log_softmax(logits), axis=1))


def density(changes: Tensor) -> Tensor:
    """The mean of ‖Δ‖₁ - ‖Δ‖₂ over rows: 0 if one code changes at a time, however far."""
    lengths = ops.sqrt(ops.sum(ops.square(changes), axis=1) + 1e-8)
    return ops.mean(ops.sum(ops.abs(changes), axis=1) - lengths)


def unexplained_share(targets: Tensor, predicted: Tensor) -> Tensor:
    """The share of the targets' variance that is left by a prediction of their deviations.

    Predictions are in units of the root of the targets' mean variance.
    """
    deviations = targets - ops.mean(targets, axis=0)
    scale = ops.sqrt(ops.mean(ops.square(deviations)) + 1e-8)
    return ops.mean(ops.square(predicted - deviations / scale))
