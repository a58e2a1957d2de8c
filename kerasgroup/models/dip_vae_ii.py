"""DIP-VAE-II (Kumar et al., 2018)."""

from typing import Any

import keras

from kerasgroup.models.dip_vae_i import DIPVAE


@keras.saving.register_keras_serializable("kerasgroup")
class DIPVAEII(DIPVAE):
    def __init__(self, *, variant: str = "ii", **kwargs: Any) -> None:
        super().__init__(variant=variant, **kwargs)
