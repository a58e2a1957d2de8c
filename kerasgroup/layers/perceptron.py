from typing import Any

import keras
import numpy as np

from kerasgroup.backend import Tensor

_UNITS = 128


def dense(
    units: int, rng: np.random.Generator, activation: str | None = None, scale: float = 1.0
) -> keras.layers.Dense:
    """A float32 layer whose first outputs vary about `scale` times as much as its inputs."""
    seed = int(rng.integers(2**31 - 1))
    start = keras.initializers.VarianceScaling(scale**2, distribution="uniform", seed=seed)
    return keras.layers.Dense(units, activation, kernel_initializer=start, dtype="float32")


@keras.saving.register_keras_serializable("kerasgroup")
class Perceptron(keras.layers.Layer):
    """A linear map plus a multilayer perceptron with SiLU units.

    It has neither kinks nor normalisation, so a smooth path of inputs gives a smooth one.

    Args:
        units: the number of outputs.
        depth: the number of hidden layers.
        scale: how much the outputs vary at first, beside the inputs.
    """

    def __init__(
        self, units: int, depth: int = 2, scale: float = 1.0, seed: int = 0, **kwargs: Any
    ) -> None:
        kwargs.setdefault("dtype", "float32")
        super().__init__(**kwargs)
        self.units = units
        self.depth = depth
        self.scale = scale
        self.seed = seed
        rng = np.random.default_rng(seed)
        self.hidden = [dense(_UNITS, rng, "silu") for _ in range(depth)]
        self.head = dense(units, rng, scale=scale)
        self.shortcut = dense(units, rng, scale=scale)

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.shortcut.build(input_shape)
        for layer in (*self.hidden, self.head):
            layer.build(input_shape)
            input_shape = layer.compute_output_shape(input_shape)

    def call(self, inputs: Tensor) -> Tensor:
        hidden = inputs
        for layer in self.hidden:
            hidden = layer(hidden)
        return self.head(hidden) + self.shortcut(inputs)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("units", "depth", "scale", "seed")}
        return super().get_config() | own
