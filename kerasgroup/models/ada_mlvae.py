"""Ada-ML-VAE (Locatello et al., 2020)."""

from typing import Any, ClassVar

import keras

from kerasgroup.models.ada_gvae import AdaGVAE
from kerasgroup.models.paired_vae import with_doubled_product


@keras.saving.register_keras_serializable("kerasgroup")
class AdaMLVAE(AdaGVAE):
    """`AdaGVAE` with a product of Gaussians in place of the mean."""

    presets: ClassVar[dict[str, dict[str, Any]]] = with_doubled_product(AdaGVAE.presets)

    def __init__(self, *, averaging: str = "product", **kwargs: Any) -> None:
        super().__init__(averaging=averaging, **kwargs)
