from typing import Any

import keras
from keras import ops

from kerasgroup import backend, replicas
from kerasgroup.layers.group_average import check_gaussians
from kerasgroup.losses.gaussians import Gaussian


@keras.saving.register_keras_serializable("kerasgroup")
class GaussianSampling(keras.layers.Layer):
    """Draws mean + exp(log_variance / 2) · ε, with ε standard normal.

    It samples in inference too, since the ELBO is an expectation there as well. Each replica
    of a distribution strategy gets its own noise.

    Example:
        >>> latents = GaussianSampling(seed=0)((mean, log_variance))
    """

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", keras.config.floatx())
        super().__init__(**kwargs)
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.built = True

    def call(self, gaussian: Gaussian) -> backend.Tensor:
        check_gaussians(gaussian)
        mean, log_variance = gaussian
        return mean + ops.exp(log_variance / 2) * replicas.normal_like(mean, self.seed_generator)

    def compute_output_shape(self, gaussian_shape: Any) -> Any:
        return gaussian_shape[0]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"seed": self.seed}
