"""Cutting a batch into parts that TensorFlow runs side by side on a CPU's cores.

These networks' operations are too small to share well between cores, but whole passes are not.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kerasgroup import backend, environment, replicas
from kerasgroup.backend import Tensor
from kerasgroup.layers.strided import Grow, Shrink
from kerasgroup.preprocessing import Preprocessing

_LANES = 4
_LEAST_VALUES = 32 * 32


def available(preprocessing: Preprocessing) -> int:
    is_suited = preprocessing.kind != "vector" and preprocessing.size >= _LEAST_VALUES
    if keras.backend.backend() != "tensorflow" or not is_suited or backend.has_accelerator():
        return 1
    return _LANES if environment.usable_cores() > 1 else 1


def _is_built_in(network: Any) -> bool:
    """A user's network may mix the rows of a batch, as batch normalisation does."""
    layers = getattr(network, "layers", ())
    kinds = {type(layer).__module__.partition(".")[0] for layer in layers}
    is_stateless = not network.non_trainable_variables and kinds <= {"keras", "kerasgroup"}
    return is_stateless and any(isinstance(x, Shrink | Grow) or _is_built_in(x) for x in layers)


def count(model: Any, network: keras.Model) -> int:
    is_free = replicas.count(model) == 1 and _is_built_in(network)
    return available(model.preprocessing) if is_free else 1


def cut(tensors: Sequence[Tensor], lanes: int) -> list[Tensor]:
    """The rows of one or two equally long tensors, in order, as about `lanes` parts."""
    length = tensors[0].shape[0]
    if lanes == 1:
        return [ops.concatenate(tensors)]
    each = lanes // len(tensors)
    if each == 1 or length is None or length % each:
        return list(tensors)
    return [part for tensor in tensors for part in ops.split(tensor, each)]


def fill_the_cores(preprocessing: Preprocessing) -> None:
    """Keeps each operation to one thread, if lanes fill every core. It lasts for the process."""
    if available(preprocessing) > 1 and _LANES % environment.usable_cores() == 0:
        import tensorflow as tf

        # This fails once TensorFlow has started, and then the usual threads stay.
        with contextlib.suppress(RuntimeError):
            tf.config.threading.set_intra_op_parallelism_threads(1)
