"""Running a trained network on arrays of any length."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
from numpy.typing import ArrayLike

from kerasgroup import backend
from kerasgroup.backend import Tensor
from kerasgroup.backend.interface import ArrayEncoder
from kerasgroup.errors import UsageError, introduced
from kerasgroup.models.inputs import to_numpy
from kerasgroup.preprocessing import frames
from kerasgroup.utils import environment

_MOST_ROWS = 4096
# Whole frames shrink before the network sees them.
_LARGER_BATCHES_OF_FRAMES = 8


def _in_batches(values: ArrayLike, size: int) -> list[np.ndarray]:
    array = to_numpy(values)
    if not array.ndim or not len(array):
        raise UsageError(f"Expected a batch with at least one row; got shape {array.shape}.")
    rows = int(np.clip(backend.active.inference_values // size, 1, _MOST_ROWS))
    return np.split(array, range(rows, len(array), rows))


def eagerly(function: Callable[[Tensor], Tensor], rows: ArrayLike, size: int) -> np.ndarray:
    """`function` of all rows, a batch at a time, given the number of values in an observation."""
    return np.concatenate([backend.active.infer(function, x) for x in _in_batches(rows, size)])


class CompiledEncoder:
    """Compiles a model's encoder on first use. No layer, so that Keras doesn't track it."""

    def __init__(self) -> None:
        self._encoder: keras.Model = None
        self._run: ArrayEncoder

    def __call__(self, model: keras.Model, observations: ArrayLike) -> dict[str, np.ndarray]:
        scaling = model.ready()
        if self._encoder is not model.encoder:
            self._encoder = model.encoder
            self._run = backend.active.compiled(model.encoded, model.encoder)
        eager = functools.partial(backend.active.infer, model.encoded)
        run = eager if model.run_eagerly else self._run

        def encode(part: np.ndarray) -> dict[str, np.ndarray]:
            if frames.are_whole(part.shape, scaling):
                with introduced("Cannot encode these frames"):
                    part = frames.as_observations(part, scaling)
            return run(scaling.for_device(scaling.check(part)))

        observations = to_numpy(observations)
        size = scaling.size
        if frames.are_whole(observations.shape, scaling):
            size = max(size, math.prod(observations.shape[1:]) // _LARGER_BATCHES_OF_FRAMES)
        parts = _in_batches(observations, size)
        with ThreadPoolExecutor(environment.usable_cores()) as pool:
            is_shared = backend.active.infers_in_threads and len(parts) > 1
            outputs = list((pool.map if is_shared else map)(encode, parts))
        return {name: np.concatenate([part[name] for part in outputs]) for name in outputs[0]}


@contextlib.contextmanager
def first_noise(model: keras.Model) -> Iterator[None]:
    """Within this, the model draws the noise that a saved copy of it would."""
    weights = set(map(id, model.weights))
    noise = [(v, keras.ops.convert_to_numpy(v)) for v in model.variables if id(v) not in weights]
    for generator_state, value in noise:
        # A generator holds its seed and a count of draws.
        generator_state.assign(value * np.array([1, 0], value.dtype))
    try:
        yield
    finally:
        for generator_state, value in noise:
            generator_state.assign(value)
