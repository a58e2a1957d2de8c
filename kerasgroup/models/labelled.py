"""GVAE (Hosoya, 2019) and ML-VAE (Bouchacourt et al., 2018), which are told what changed."""

from typing import Any, ClassVar

import keras

from kerasgroup.backend import Logs
from kerasgroup.gaussians import Gaussian
from kerasgroup.layers import KnownGroupAverage
from kerasgroup.models.paired_vae import PairedVAE, with_doubled_product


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

    def merge(self, first: Gaussian, second: Gaussian, batch: Logs) -> tuple[Any, ...]:
        return self.group_average(first, second, batch["changed_index"])


@keras.saving.register_keras_serializable("kerasgroup")
class MLVAE(GVAE):
    """`GVAE` with a product of Gaussians in place of the mean."""

    presets: ClassVar[dict[str, dict[str, Any]]] = with_doubled_product(GVAE.presets)

    def __init__(self, *, averaging: str = "product", **kwargs: Any) -> None:
        super().__init__(averaging=averaging, **kwargs)
