"""Ada-GVAE (Locatello et al., 2020), which infers what each pair shares."""

from typing import Any, ClassVar

import keras

from kerasgroup.backend import TensorBatch
from kerasgroup.errors import check_integer
from kerasgroup.layers import AdaptiveGroupAverage
from kerasgroup.losses.gaussians import Gaussian
from kerasgroup.models.paired_vae import PairedVAE


@keras.saving.register_keras_serializable("kerasgroup")
class AdaGVAE(PairedVAE):
    """Averages the means and variances of the latents that a pair appears to share.

    See `AdaptiveGroupAverage` for `averaging`, `divergence` and `known_k`, and `PairedVAE` and
    `PairModel` for the other arguments.
    """

    # Only here: such a start would fight the labelled models' choice of a latent for each factor.
    presets: ClassVar[dict[str, dict[str, Any]]] = PairedVAE.presets | {
        "fast": PairedVAE.presets["fast"] | {"contrastive_steps": 1000}
    }

    def __init__(
        self,
        *,
        averaging: str = "mean",
        divergence: str = "kl",
        known_k: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if known_k is not None:
            check_integer("known_k", known_k, 1, self.latent_dim - 1)
        self.averaging = averaging
        self.divergence = divergence
        self.known_k = known_k
        self.group_average = AdaptiveGroupAverage(averaging, divergence, known_k, return_mask=True)

    def merge(self, first: Gaussian, second: Gaussian, batch: TensorBatch) -> tuple[Any, ...]:
        return self.group_average(first, second)
