"""SlowVAE (Klindt et al., 2021)."""

import math
from typing import Any

import keras
from keras import ops

from kerasgroup.backend import Logs, Tensor
from kerasgroup.errors import check_number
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
        check_number("beta", beta)
        check_number("gamma", gamma)
        check_number("rate", rate, allow_zero=False)
        self.beta, self.gamma, self.rate = beta, gamma, rate

    def _cross_entropy(self, change: Tensor, log_variance: Tensor) -> Tensor:
        width = math.sqrt(2) * ops.exp(log_variance / 2)
        ratio = change / width
        distance = width / math.sqrt(math.pi) * ops.exp(-ops.square(ratio)) + change * ops.erf(
            ratio
        )
        return self.rate * distance - math.log(self.rate / 2)

    def compute_losses(self, batch: Logs, training: bool) -> Logs:
        observations, (first, second) = self.posteriors(batch, training)
        terms, _ = self.elbo_terms(observations, (first, second), training)
        change = first[0] - second[0]
        cross_entropy = self._cross_entropy(change, first[1]) + self._cross_entropy(
            change, second[1]
        )
        entropy = (first[1] + second[1]) / 4 + math.log(2 * math.pi * math.e) / 2
        transition = ops.mean(ops.sum(cross_entropy - entropy, axis=1))
        loss = 2 * terms["reconstruction_loss"] + self.beta * terms["kl_loss"]
        return terms | {"loss": loss + self.gamma * transition, "transition_loss": transition}
