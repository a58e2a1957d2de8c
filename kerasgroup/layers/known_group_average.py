from typing import Any

import keras
from keras import ops

from kerasgroup.backend import Tensor
from kerasgroup.layers.group_average import GroupAverage, check_gaussians
from kerasgroup.losses.gaussians import Gaussian


@keras.saving.register_keras_serializable("kerasgroup")
class KnownGroupAverage(GroupAverage):
    """Averages two posteriors on every latent but the one that is known to have changed.

    Args:
        averaging: "mean" (GVAE), "product" (ML-VAE) or "doubled_product" (ML-VAE as released).
        return_mask: also return the boolean mask of shared latents.

    Example:
        >>> layer = KnownGroupAverage()
        >>> first, second = layer((mean1, log_variance1), (mean2, log_variance2), changed_index)
    """

    def call(self, first: Gaussian, second: Gaussian, changed_index: Tensor) -> tuple[Any, ...]:
        check_gaussians(first, second)
        changed = ops.reshape(ops.cast(changed_index, "int32"), (ops.shape(first[0])[0], 1))
        latents = ops.arange(first[0].shape[-1], dtype="int32")
        return self.merge(first, second, ops.not_equal(changed, latents))
