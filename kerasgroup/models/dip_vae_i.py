"""DIP-VAE-I (Kumar et al., 2018), and the penalty that DIP-VAE-II shares."""

from typing import Any

import keras
from keras import ops

from kerasgroup import replicas
from kerasgroup.backend import Losses, Tensor
from kerasgroup.errors import check_choice, check_number
from kerasgroup.losses import penalties
from kerasgroup.losses.gaussians import Gaussian
from kerasgroup.models.vae import UnpairedVAE

_DIAGONAL_FACTORS = {"i": 10.0, "ii": 1.0}


@keras.saving.register_keras_serializable("kerasgroup")
class DIPVAE(UnpairedVAE):
    """loss = reconstruction + KL + a weighted squared distance of a covariance from the identity.

    Args:
        variant: "i" takes the covariance of the means, and "ii" that of the samples.
        lambda_od: the weight off the diagonal. On it, "i" has ten times that, and "ii" the same.
    """

    logged = (*UnpairedVAE.logged, "covariance_loss")
    published_values = ("lambda_od", (1, 2, 5, 10, 20, 50))

    def __init__(self, *, variant: str = "i", lambda_od: float = 10.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("variant", variant, _DIAGONAL_FACTORS)
        check_number("lambda_od", lambda_od)
        self.variant = variant
        self.lambda_od = lambda_od

    def regulariser(self, posterior: Gaussian, latents: Tensor, kl: Tensor) -> Losses:
        mean, log_variance = map(replicas.gather_batch, posterior)
        variance = ops.mean(ops.exp(log_variance), axis=0) if self.variant == "ii" else 0.0
        factor = _DIAGONAL_FACTORS[self.variant]
        penalty = penalties.covariance_distance(mean, variance, self.lambda_od, factor)
        return {"loss": kl + penalty, "covariance_loss": penalty}
