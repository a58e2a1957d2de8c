"""What the two averaging layers have in common."""

from typing import Any

import keras
from keras import ops

from kerasgroup.backend import Tensor
from kerasgroup.errors import UsageError, check_choice
from kerasgroup.losses import gaussians
from kerasgroup.losses.gaussians import Gaussian


def check_gaussians(*arguments: Gaussian) -> None:
    """Refuses anything but (mean, log variance) pairs of one shape, which would broadcast."""
    if not all(isinstance(each, tuple | list) and len(each) == 2 for each in arguments):
        raise UsageError("Expected each Gaussian as a pair of tensors: (mean, log_variance).")
    shapes = [tuple(tensor.shape) for each in arguments for tensor in each]
    same_rank = len({len(shape) for shape in shapes}) == 1
    if not same_rank or any(len(set(sizes) - {None}) > 1 for sizes in zip(*shapes, strict=True)):
        raise UsageError(f"Means and log variances must all have one shape; got {shapes}.")


class GroupAverage(keras.layers.Layer):
    """Gives two posteriors their average on the shared latents."""

    def __init__(self, averaging: str = "mean", return_mask: bool = False, **kwargs: Any) -> None:
        # Half precision is too coarse for variances, whatever the global policy.
        kwargs.setdefault("dtype", keras.config.floatx())
        super().__init__(**kwargs)
        check_choice("averaging", averaging, gaussians.AVERAGES)
        self.averaging = averaging
        self.return_mask = return_mask
        self.built = True

    def merge(self, first: Gaussian, second: Gaussian, shared: Tensor) -> tuple[Any, ...]:
        mean, log_variance = gaussians.AVERAGES[self.averaging](first, second)
        merged = tuple(
            (ops.where(shared, mean, own[0]), ops.where(shared, log_variance, own[1]))
            for own in (first, second)
        )
        return (*merged, shared) if self.return_mask else merged

    def get_config(self) -> dict[str, Any]:
        options = {"averaging": self.averaging, "return_mask": self.return_mask}
        return super().get_config() | options
