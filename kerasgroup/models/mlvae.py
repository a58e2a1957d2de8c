"""ML-VAE (Bouchacourt et al., 2018)."""

from typing import Any, ClassVar

import keras

from kerasgroup.models.gvae import GVAE
from kerasgroup.models.paired_vae import with_doubled_product


@keras.saving.register_keras_serializable("kerasgroup")
class MLVAE(GVAE):
    """`GVAE` with a product of Gaussians in place of the mean."""

    presets: ClassVar[dict[str, dict[str, Any]]] = with_doubled_product(GVAE.presets)

    def __init__(self, *, averaging: str = "product", **kwargs: Any) -> None:
        super().__init__(averaging=averaging, **kwargs)
