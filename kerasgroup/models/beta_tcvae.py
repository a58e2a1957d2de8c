"""β-TCVAE (Chen et al., 2018)."""

import math
from typing import Any

import keras
from keras import ops

from kerasgroup import replicas
from kerasgroup.backend import Logs, Tensor
from kerasgroup.errors import check_number
from kerasgroup.gaussians import Gaussian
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
        check_number("beta", beta)
        self.beta = beta

    def regulariser(self, posterior: Gaussian, latents: Tensor, kl: Tensor) -> Logs:
        mean, log_variance = map(replicas.gather_batch, posterior)
        distances = ops.square(latents[:, None] - mean) * ops.exp(-log_variance)
        # Of each sample, under each posterior, for each latent.
        log_densities = -0.5 * (distances + log_variance + math.log(2 * math.pi))
        joint = ops.logsumexp(ops.sum(log_densities, axis=2), axis=1)
        marginals = ops.sum(ops.logsumexp(log_densities, axis=1), axis=1)
        correlation = ops.mean(joint - marginals)
        return {"loss": kl + (self.beta - 1) * correlation, "total_correlation": correlation}
