"""Every private name of Keras that we rely on. A test fails when Keras drops one."""

from collections.abc import Callable
from typing import Any

import keras

# The keyword with which `fit` calls `evaluate` on its validation data.
WITHIN_FIT = "_use_cached_eval_dataset"


def skip_symbolic_build(model_class: type[keras.Model]) -> None:
    """For a model that builds itself. Keras's way uses up a batch, and fails on several workers."""
    model_class._maybe_symbolic_build = lambda *args, **kwargs: None


def synchronise_normalisation(model: keras.Model, is_in_replica: Callable[[], bool]) -> None:
    """Makes batch normalisation in a user's networks take its statistics over all replicas.

    Only at run time: a layer saved with `synchronized=True` would not load on JAX or PyTorch.
    """
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.BatchNormalization):

            def moments(inputs: Any, mask: Any, axis: int = layer.axis) -> tuple[Any, Any]:
                rank = len(inputs.shape)
                axes = [each for each in range(rank) if each != axis % rank]
                # Keras calls this outside a replica too, when it only wants shapes.
                return keras.ops.moments(inputs, axes, synchronized=is_in_replica())

            layer._moments = moments


class SelectiveMuon(keras.optimizers.Muon):
    """Muon that asks `takes_adam` which variables to leave to Adam."""

    def takes_adam(self, variable: keras.Variable) -> bool:
        raise NotImplementedError

    def _should_use_adamw(self, variable: keras.Variable) -> bool:
        return self.takes_adam(variable)
