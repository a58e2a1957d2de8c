"""Noise and batch statistics that are the same on any number of devices.

JAX shows a model whole batches. TensorFlow runs it once a replica, on that replica's rows.
"""

import keras
from keras import ops

from kerasgroup import backend
from kerasgroup.backend import Tensor


def normal_like(tensor: Tensor, seed: keras.random.SeedGenerator) -> Tensor:
    """Standard normal noise: this replica's rows of what one device would draw."""
    context = backend.active.replica_context()
    seed = backend.active.next_seed(seed)
    if context is None:
        return keras.random.normal(ops.shape(tensor), dtype=tensor.dtype, seed=seed)
    # Every replica holds the same generator, so plain draws would repeat across them.
    shape = (context.num_replicas_in_sync, *ops.shape(tensor))
    noise = keras.random.normal(shape, dtype=tensor.dtype, seed=seed)
    return noise[context.replica_id_in_sync_group]


def gather_batch(tensor: Tensor) -> Tensor:
    """The rows of all replicas, differentiably, for terms that compare across a batch."""
    context = backend.active.replica_context()
    if context is None:
        return tensor
    # Gathering forgets the sizes of the other axes.
    return ops.reshape(context.all_gather(tensor, axis=0), (-1, *tensor.shape[1:]))


def own_rows(gathered: Tensor) -> Tensor:
    """This replica's share of what `gather_batch` gave."""
    context = backend.active.replica_context()
    if context is None:
        return gathered
    shares = ops.reshape(gathered, (context.num_replicas_in_sync, -1, *gathered.shape[1:]))
    return shares[context.replica_id_in_sync_group]
