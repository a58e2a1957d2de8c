"""Running a network on arrays, recording nothing for gradients."""

import contextlib
import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgroup import environment
from kerasgroup.backend import Logs, Tensor

Function = Callable[[Tensor], Logs]
OnArrays = Callable[[np.ndarray], dict[str, np.ndarray]]
# Small batches stay in the cache, but TensorFlow's calls cost too much for the smallest.
BATCH_VALUES = (256 if keras.backend.backend() == "tensorflow" else 64) * 64 * 64 * 3


def infer(function: Callable[[Any], Any], arrays: Any) -> Any:
    """Calls `function` eagerly, from arrays to arrays."""
    scope: Any = contextlib.nullcontext()
    if keras.backend.backend() == "torch":
        import torch

        scope = torch.no_grad()
    with scope:
        outputs = function(keras.tree.map_structure(ops.convert_to_tensor, arrays))
    return keras.tree.map_structure(ops.convert_to_numpy, outputs)


def _on_tensorflow(function: Function) -> OnArrays:
    import tensorflow as tf

    tracing = threading.Lock()

    @functools.cache
    def graph(shape: tuple[int, ...], dtype: np.dtype) -> Any:
        return tf.function(function).get_concrete_function(tf.TensorSpec((None, *shape), dtype))

    def run(batch: np.ndarray) -> dict[str, np.ndarray]:
        with tracing:
            traced = graph(batch.shape[1:], batch.dtype)
        return {name: value.numpy() for name, value in traced(tf.constant(batch)).items()}

    return run


def _on_jax(function: Function, network: keras.Model) -> OnArrays:
    import jax

    variables = network.variables

    @jax.jit
    def pure(state: list[Tensor], batch: Tensor) -> Logs:
        with keras.StatelessScope(list(zip(variables, state, strict=True))):
            return function(batch)

    def run(batch: np.ndarray) -> dict[str, np.ndarray]:
        # Each length is compiled anew, so there are only powers of two.
        spare = (1 << (len(batch) - 1).bit_length()) - len(batch)
        padded = np.concatenate([batch, batch[:spare]]) if spare else batch
        outputs = pure([variable.value for variable in variables], padded)
        return {name: np.asarray(value)[: len(batch)] for name, value in outputs.items()}

    return run


def compiled(function: Function, network: keras.Model) -> OnArrays:
    """Like `infer`, for a function of one batch and of the network's current weights."""
    if keras.backend.backend() == "torch":
        return functools.partial(infer, function)
    is_jax = keras.backend.backend() == "jax"
    return _on_jax(function, network) if is_jax else _on_tensorflow(function)


def map_batches(function: Callable[[Any], Any], batches: Sequence[Any]) -> list[Any]:
    """Several at a time, since whole batches share cores better than single operations do."""
    if keras.backend.backend() == "torch" or len(batches) == 1:
        return list(map(function, batches))
    with ThreadPoolExecutor(environment.usable_cores()) as pool:
        return list(pool.map(function, batches))
