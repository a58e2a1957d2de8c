"""What several devices change: noise, batch statistics, and how Keras runs a step.

JAX shows a model whole batches and splits the work itself. TensorFlow runs the model once a
replica, on that replica's rows.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kerasgroup.backend import Tensor, next_seed


def count(model: keras.Model) -> int:
    """The number of equal parts that each batch is split into."""
    if keras.backend.backend() == "tensorflow":
        return model.distribute_strategy.num_replicas_in_sync
    distribution = keras.distribution.distribution()
    return 1 if distribution is None else distribution.device_mesh.devices.size


def _context() -> Any:
    if keras.backend.backend() != "tensorflow":
        return None
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    return context if context is not None and context.num_replicas_in_sync > 1 else None


def strategy_scope(model: keras.Model) -> contextlib.AbstractContextManager[Any]:
    """The scope that the model was made in, for variables that are created later."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        if not tf.distribute.has_strategy():
            return model.distribute_strategy.scope()
    return contextlib.nullcontext()


def normal_like(tensor: Tensor, seed: keras.random.SeedGenerator) -> Tensor:
    """Standard normal noise: this replica's rows of what one device would draw."""
    context = _context()
    if context is None:
        return keras.random.normal(ops.shape(tensor), dtype=tensor.dtype, seed=next_seed(seed))
    # Every replica holds the same generator, so plain draws would repeat across them.
    shape = (context.num_replicas_in_sync, *ops.shape(tensor))
    noise = keras.random.normal(shape, dtype=tensor.dtype, seed=seed)
    return noise[context.replica_id_in_sync_group]


def gather_batch(tensor: Tensor) -> Tensor:
    """The rows of all replicas, differentiably, for terms that compare across a batch."""
    context = _context()
    if context is None:
        return tensor
    # Gathering forgets the sizes of the other axes.
    return ops.reshape(context.all_gather(tensor, axis=0), (-1, *tensor.shape[1:]))


def own_rows(gathered: Tensor) -> Tensor:
    """This replica's share of what `gather_batch` gave."""
    context = _context()
    if context is None:
        return gathered
    shares = ops.reshape(gathered, (context.num_replicas_in_sync, -1, *gathered.shape[1:]))
    return shares[context.replica_id_in_sync_group]


def synchronise_normalisation(model: keras.Model) -> None:
    """Makes batch normalisation in a user's networks take its statistics over all replicas.

    Only at run time: a layer saved with `synchronized=True` would not load on JAX or PyTorch.
    """
    if keras.backend.backend() != "tensorflow" or count(model) == 1:
        return

    def moments_for(layer: Any) -> Callable[..., Any]:
        def moments(inputs: Tensor, mask: Any) -> tuple[Tensor, Tensor]:
            # Keras calls this outside a replica too, when it only wants shapes.
            return ops.moments(inputs, layer._reduction_axes, synchronized=_context() is not None)

        return moments

    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.BatchNormalization):
            layer._moments = moments_for(layer)


def step_function(model: keras.Model, step: Callable[[Any], Any]) -> Callable[[Any], Any] | None:
    """Runs `steps_per_execution` steps under a TensorFlow strategy; None if there is none.

    Keras's own function fails there with several steps a call, or with several workers.
    """
    if keras.backend.backend() != "tensorflow" or count(model) == 1:
        return None
    import tensorflow as tf

    strategy = model.distribute_strategy

    @tf.function(reduce_retracing=True, autograph=False)
    def one(batch: Any) -> Any:
        logs = strategy.run(tf.autograph.experimental.do_not_convert(step), (batch,))
        return {name: strategy.reduce("MEAN", value, axis=None) for name, value in logs.items()}

    def several(iterator: Any) -> Any:
        logs = None
        for _, batch in zip(range(model.steps_per_execution), iterator, strict=False):
            logs = one(batch)
        if logs is None:
            raise StopIteration
        return logs

    return several
