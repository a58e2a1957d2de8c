"""Cutting a batch into parts that TensorFlow runs side by side on a CPU's cores.

These networks' operations are too small to share well between cores, but whole passes are not.
"""

import contextlib
from collections.abc import Sequence

import keras
from keras import layers, ops

from kerasgroup import backend
from kerasgroup.backend import Tensor
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.utils import environment

_PARTS = 4
_LEAST_VALUES = 32 * 32
# Any other layer of Keras's might mix the rows of a batch, as batch normalisation does.
_ROW_WISE = {layers.InputLayer, layers.Dense, layers.Flatten, layers.Reshape, layers.Permute}
_ROW_WISE |= {layers.ReLU, layers.LayerNormalization, layers.Concatenate, layers.Cropping2D}


def available(preprocessing: Preprocessing) -> int:
    is_suited = preprocessing.kind != "vector" and preprocessing.size >= _LEAST_VALUES
    is_suited = is_suited and keras.backend.backend() == "tensorflow"
    has_cores = environment.usable_cores() > 1 and not backend.active.has_accelerator()
    return _PARTS if is_suited and has_cores else 1


def _leaves(network: layers.Layer) -> list[layers.Layer]:
    is_graph = isinstance(network, keras.Function | keras.Sequential)
    return [leaf for layer in network.layers for leaf in _leaves(layer)] if is_graph else [network]


def count(model: keras.Model, network: keras.Model) -> int:
    """More than 1 for our own networks, whose layers say `is_row_wise`."""
    others = [layer for layer in _leaves(network) if type(layer) not in _ROW_WISE]
    is_ours = bool(others) and all(getattr(layer, "is_row_wise", False) for layer in others)
    is_free = is_ours and backend.active.replica_count(model) == 1
    return available(model.preprocessing) if is_free else 1


def cut(tensors: Sequence[Tensor], parts: int) -> list[Tensor]:
    """The rows of one or two equally long tensors, in order, in about that many parts."""
    length = tensors[0].shape[0]
    if parts == 1:
        return [ops.concatenate(tensors)]
    each = parts // len(tensors)
    if each == 1 or length is None or length % each:
        return list(tensors)
    return [part for tensor in tensors for part in ops.split(tensor, each)]


def fill_the_cores(preprocessing: Preprocessing) -> None:
    """Keeps each operation to one thread, if the parts fill every core. It lasts for good."""
    if available(preprocessing) > 1 and _PARTS % environment.usable_cores() == 0:
        import tensorflow as tf

        # This fails once TensorFlow has started, and then the usual threads stay.
        with contextlib.suppress(RuntimeError):
            tf.config.threading.set_intra_op_parallelism_threads(1)
