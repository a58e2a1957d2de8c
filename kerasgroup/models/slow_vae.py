"""SlowVAE (Klindt et al., 2021)."""

import math
from typing import Any

import keras
from keras import ops

from kerasgroup.backend import Losses, TensorBatch
from kerasgroup.errors import check_number, check_settings
from kerasgroup.losses import penalties
from kerasgroup.models.vae import VAE


@keras.saving.register_keras_serializable("kerasgroup")
class SlowVAE(VAE):
    """A Laplace prior on the change of each latent within a pair. Nothing is averaged.

    loss = 2 · reconstruction + beta · KL + gamma · transition. As in the authors' code, the
    transition counts the cross-entropy with the prior in both directions, and the entropy once.

    Args:
        rate: of the Laplace prior.
    """

    logged = (*VAE.logged, "transition_loss")

    def __init__(
        self, *, beta: float = 1.0, gamma: float = 10.0, rate: float = 6.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_settings(beta=beta)
        check_number("gamma", gamma)
        check_number("rate", rate, allow_zero=False)
        self.beta = beta
        self.gamma = gamma
        self.rate = rate

    def compute_losses(self, batch: TensorBatch, training: bool) -> Losses:
        observations, (first, second) = self.posteriors(batch, training)
        terms, _ = self.elbo_terms(observations, (first, second), training)
        change = first[0] - second[0]
        cross_entropy = penalties.laplace_cross_entropy((change, first[1]), self.rate)
        cross_entropy += penalties.laplace_cross_entropy((change, second[1]), self.rate)
        entropy = (first[1] + second[1]) / 4 + math.log(2 * math.pi * math.e) / 2
        transition = ops.mean(ops.sum(cross_entropy - entropy, axis=1))
        loss = 2 * terms["reconstruction_loss"] + self.beta * terms["kl_loss"]
        return terms | {"loss": loss + self.gamma * transition, "transition_loss": transition}
