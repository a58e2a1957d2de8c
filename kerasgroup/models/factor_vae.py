"""FactorVAE (Kim and Mnih, 2018)."""

import types
from typing import Any, ClassVar

import keras
from keras import ops

from kerasgroup import backend, networks, replicas
from kerasgroup.backend import Losses, Tensor, UpdateGroup
from kerasgroup.errors import MAX_SEED, check_integer, check_number
from kerasgroup.losses.gaussians import Gaussian
from kerasgroup.models.vae import UnpairedVAE

_LEAST_CHANCE = 1e-6


@keras.saving.register_keras_serializable("kerasgroup")
class FactorVAE(UnpairedVAE):
    """loss = reconstruction + KL + gamma · total correlation, as a discriminator estimates it.

    The discriminator learns, from the same pass and with its own optimiser, to tell the batch's
    latents from a copy in which each latent is shuffled on its own.
    """

    logged = (*UnpairedVAE.logged, "total_correlation", "discriminator_loss")
    published_values = ("gamma", (10, 20, 30, 40, 50, 100))
    # The released code counts both optimisers' updates towards its 300,000 steps.
    presets: ClassVar[dict[str, dict[str, Any]]] = UnpairedVAE.presets | {
        "reference": UnpairedVAE.presets["reference"] | {"steps": 150_000}
    }

    def __init__(
        self, *, gamma: float = 30.0, discriminator_units: int = 1000, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_number("gamma", gamma)
        check_integer("discriminator_units", discriminator_units, 1, 4096)
        self.gamma = gamma
        self.discriminator_units = discriminator_units
        self.shuffling = keras.random.SeedGenerator(MAX_SEED - self.seed)

    def discriminator_optimizer(self) -> keras.optimizers.Optimizer:
        return keras.optimizers.Adam(1e-4, beta_1=0.5, beta_2=0.9, epsilon=1e-8)

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        # Its optimiser has no loss scaling, which half precision would need.
        with networks.made_with("float32"):
            self.discriminator = networks.discriminator(
                self.latent_dim, self.discriminator_units, self.seed
            )
        optimizer = self.discriminator_optimizer()
        optimizer.build(self.discriminator.trainable_variables)
        # As the model's own, these reach JAX and checkpoints. Boxed, they are not saved twice.
        self._optimizer_state = list(optimizer.variables)
        self._box = types.SimpleNamespace(optimizer=optimizer)

    def update_groups(self) -> list[UpdateGroup]:
        judging = self.discriminator.trainable_variables
        (main,) = super().update_groups()
        others = [v for v in main.variables if not any(v is own for own in judging)]
        return [
            main._replace(variables=others),
            UpdateGroup("discriminator_loss", judging, self._box.optimizer),
        ]

    def regulariser(self, posterior: Gaussian, latents: Tensor, kl: Tensor) -> Losses:
        everyone = ops.stop_gradient(replicas.gather_batch(latents))
        keys = keras.random.uniform(
            ops.shape(everyone), seed=backend.active.next_seed(self.shuffling)
        )
        order = ops.argsort(keys, axis=0)
        shuffled = replicas.own_rows(ops.take_along_axis(everyone, order, axis=0))
        real = self.discriminator(latents)
        fake = self.discriminator(shuffled)
        correlation = ops.mean(real[:, 0] - real[:, 1])
        right = ops.stack([ops.softmax(real)[:, 0], ops.softmax(fake)[:, 1]])
        return {
            "loss": kl + self.gamma * correlation,
            "total_correlation": correlation,
            "discriminator_loss": -ops.mean(
                ops.log(ops.clip(right, _LEAST_CHANCE, 1 - _LEAST_CHANCE))
            ),
        }
