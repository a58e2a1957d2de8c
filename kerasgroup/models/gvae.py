"""GVAE (Hosoya, 2019), which is told what changed."""

from typing import Any

import keras

from kerasgroup.backend import TensorBatch
from kerasgroup.layers import KnownGroupAverage
from kerasgroup.losses.gaussians import Gaussian
from kerasgroup.models.paired_vae import PairedVAE


@keras.saving.register_keras_serializable("kerasgroup")
class GVAE(PairedVAE):
    """Averages every latent except number `changed_index`, which pins factor j to latent j.

    See `KnownGroupAverage` for `averaging`, and `PairedVAE` and `PairModel` for the rest.
    """

    needs_changed_index = True

    def __init__(self, *, averaging: str = "mean", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.averaging = averaging
        self.group_average = KnownGroupAverage(averaging, return_mask=True)

    def merge(self, first: Gaussian, second: Gaussian, batch: TensorBatch) -> tuple[Any, ...]:
        return self.group_average(first, second, batch["changed_index"])
