"""β-TCVAE (Chen et al., 2018)."""

from typing import Any

import keras

from kerasgroup import replicas
from kerasgroup.backend import Losses, Tensor
from kerasgroup.errors import check_settings
from kerasgroup.losses import penalties
from kerasgroup.losses.gaussians import Gaussian
from kerasgroup.models.vae import UnpairedVAE


@keras.saving.register_keras_serializable("kerasgroup")
class BetaTCVAE(UnpairedVAE):
    """loss = reconstruction + KL + (beta - 1) · total correlation, estimated within the batch.

    The estimate leaves out a constant that depends on the size of the data, so it is negative.
    """

    logged = (*UnpairedVAE.logged, "total_correlation")
    published_values = ("beta", (1, 2, 4, 6, 8, 10))

    def __init__(self, *, beta: float = 6.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_settings(beta=beta)
        self.beta = beta

    def regulariser(self, posterior: Gaussian, latents: Tensor, kl: Tensor) -> Losses:
        mean, log_variance = map(replicas.gather_batch, posterior)
        correlation = penalties.total_correlation(latents, (mean, log_variance))
        return {"loss": kl + (self.beta - 1) * correlation, "total_correlation": correlation}
