"""Muon for convolutional networks, and the schedule that goes with it."""

import math
from typing import Any

import keras
from keras import ops

from kerasgroup.backend import Tensor
from kerasgroup.backend.keras_internals import SelectiveMuon
from kerasgroup.errors import UsageError

_NARROWEST_MATRIX = 32
_WARMUP_STEPS = 50
_FINAL_SHARE = 0.01


@keras.saving.register_keras_serializable("kerasgroup")
class KernelMuon(SelectiveMuon):
    """Keras's Muon, extended from dense kernels to convolution kernels.

    Biases, and the narrow matrices at a network's two ends, get Adam.
    """

    def takes_adam(self, variable: keras.Variable) -> bool:
        columns = variable.shape[-1] if len(variable.shape) > 1 else 0
        return min(math.prod(variable.shape[:-1]), columns) < _NARROWEST_MATRIX

    def zeropower_via_newtonschulz5(self, x: Tensor, steps: int) -> Tensor:
        matrix = ops.reshape(x, (-1, x.shape[-1]))
        return ops.reshape(super().zeropower_via_newtonschulz5(matrix, steps), x.shape)


@keras.saving.register_keras_serializable("kerasgroup")
class Trapezoid(keras.optimizers.schedules.LearningRateSchedule):
    """A short warm-up, a plateau, then a fall to 1% over the last third of `steps`, if given."""

    def __init__(self, peak: float, steps: int | None) -> None:
        self.peak = peak
        self.steps = steps

    def __call__(self, step: Tensor) -> Tensor:
        step = ops.cast(step, "float32")
        share = ops.minimum((step + 1) / _WARMUP_STEPS, 1.0)
        if self.steps is not None:
            share = ops.clip(3 * (1 - step / self.steps), _FINAL_SHARE, share)
        return self.peak * share

    def get_config(self) -> dict[str, Any]:
        return {"peak": self.peak, "steps": self.steps}


def muon(
    learning_rate: float, steps: int | None, weight_decay: float | None = None
) -> keras.optimizers.Optimizer:
    """`learning_rate` is Adam's; an orthogonal update of unit norm gets ten times that."""
    return KernelMuon(
        Trapezoid(10 * learning_rate, steps),
        adam_lr_ratio=0.1,
        adam_beta_2=0.99,
        momentum=0.9,
        rms_rate=None,
        weight_decay=weight_decay,
        adam_weight_decay=None,
    )


def adam(learning_rate: float, steps: int | None) -> keras.optimizers.Optimizer:
    """The paper's optimiser, whose rate never changes."""
    return keras.optimizers.Adam(learning_rate, epsilon=1e-8)


def check_callbacks(optimizer: keras.optimizers.Optimizer, callbacks: Any) -> None:
    """Refuses now what Keras would refuse epochs later: setting a rate that has a schedule."""
    setters = (keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler)
    for callback in keras.tree.flatten(getattr(callbacks, "callbacks", callbacks)):
        if isinstance(callback, setters):
            try:
                optimizer.learning_rate = optimizer.learning_rate
            except TypeError:
                raise UsageError(
                    f"{type(callback).__name__} sets the learning rate, and this optimiser's "
                    "follows a schedule. Leave the callback out, or first call "
                    "model.compile(keras.optimizers.Adam(1e-3))."
                ) from None


UPDATE_RULES = {"adam": adam, "muon": muon}
