from typing import Any

import keras
from keras import ops

from kerasgroup.backend import Tensor
from kerasgroup.errors import check_choice, check_integer
from kerasgroup.layers.group_average import GroupAverage, check_gaussians
from kerasgroup.losses import gaussians
from kerasgroup.losses.gaussians import Gaussian


@keras.saving.register_keras_serializable("kerasgroup")
class AdaptiveGroupAverage(GroupAverage):
    """Infers which latents two observations share, and averages their posteriors there.

    With δ_i the divergence between the two posteriors of latent i, the latent is shared when
    δ_i < (max δ + min δ) / 2. Gradients pass through the average and not through the choice.

    Args:
        averaging: "mean" (GVAE), "product" (ML-VAE) or "doubled_product" (ML-VAE as released).
        divergence: "kl" for the paper's KL(first ‖ second), or "symmetric_kl".
        known_k: if given, the `known_k` most divergent latents are the unshared ones.
        return_mask: also return the boolean mask of shared latents.

    Example:
        >>> layer = AdaptiveGroupAverage(return_mask=True)
        >>> first, second, shared = layer((mean1, log_variance1), (mean2, log_variance2))
    """

    def __init__(
        self,
        averaging: str = "mean",
        divergence: str = "kl",
        known_k: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(averaging, **kwargs)
        check_choice("divergence", divergence, gaussians.DIVERGENCES)
        if known_k is not None:
            check_integer("known_k", known_k)
        self.divergence = divergence
        self.known_k = known_k

    def shared_mask(self, first: Gaussian, second: Gaussian) -> Tensor:
        """True on the latents that the two posteriors are taken to share."""
        check_gaussians(first, second)
        divergences = ops.stop_gradient(gaussians.DIVERGENCES[self.divergence](first, second))
        if self.known_k is None:
            return gaussians.below_midpoint(divergences)
        check_integer("known_k", self.known_k, 1, divergences.shape[-1] - 1)
        return gaussians.below_largest(divergences, self.known_k)

    def call(self, first: Gaussian, second: Gaussian) -> tuple[Any, ...]:
        return self.merge(first, second, self.shared_mask(first, second))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"divergence": self.divergence, "known_k": self.known_k}
