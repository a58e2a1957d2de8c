"""β-VAE (Higgins et al., 2017)."""

from typing import Any

import keras

from kerasgroup.backend import Losses, Tensor
from kerasgroup.errors import check_settings
from kerasgroup.losses.gaussians import Gaussian
from kerasgroup.models.vae import PUBLISHED_BETAS, UnpairedVAE


@keras.saving.register_keras_serializable("kerasgroup")
class BetaVAE(UnpairedVAE):
    """loss = reconstruction + beta · KL"""

    published_values = PUBLISHED_BETAS

    def __init__(self, *, beta: float = 4.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_settings(beta=beta)
        self.beta = beta

    def regulariser(self, posterior: Gaussian, latents: Tensor, kl: Tensor) -> Losses:
        return {"loss": self.beta * kl}
