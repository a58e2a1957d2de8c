"""AnnealedVAE (Burgess et al., 2018)."""

from typing import Any, ClassVar

import keras
from keras import ops

from kerasgroup import replicas
from kerasgroup.backend import Losses, Tensor
from kerasgroup.errors import check_integer, check_number
from kerasgroup.losses.gaussians import Gaussian
from kerasgroup.models.vae import UnpairedVAE


@keras.saving.register_keras_serializable("kerasgroup")
class AnnealedVAE(UnpairedVAE):
    """loss = reconstruction + gamma · |KL - c|, as c grows from 0 to `capacity` nats."""

    published_values = ("capacity", (5, 10, 25, 50, 75, 100))
    presets: ClassVar[dict[str, dict[str, Any]]] = UnpairedVAE.presets | {
        "fast": UnpairedVAE.presets["fast"] | {"annealing_steps": 500}
    }

    def __init__(
        self,
        *,
        capacity: float = 25.0,
        gamma: float = 1000.0,
        annealing_steps: int = 100_000,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_number("capacity", capacity)
        check_number("gamma", gamma)
        check_integer("annealing_steps", annealing_steps)
        self.capacity = capacity
        self.gamma = gamma
        self.annealing_steps = annealing_steps

    def regulariser(self, posterior: Gaussian, latents: Tensor, kl: Tensor) -> Losses:
        progress = ops.minimum(self.progress(self.annealing_steps), 1.0)
        # The sign depends on the mean over the whole batch.
        kl = ops.mean(replicas.gather_batch(ops.reshape(kl, (1,))))
        return {"loss": self.gamma * ops.abs(kl - self.capacity * progress)}
