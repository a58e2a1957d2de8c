"""TensorFlow: a gradient tape, and a model that runs once a replica, on that replica's rows."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerasgroup.backend import interface, keras_internals
from kerasgroup.backend.devices import TOO_LATE, Devices, first_gpus, worker_count
from kerasgroup.backend.interface import ArrayEncoder, Encoded, Losses, Tensor, TensorBatch
from kerasgroup.datasets.pairing.streams import PairBatches
from kerasgroup.errors import UsageError


@functools.cache
def _cluster() -> tf.distribute.Strategy:
    """A process can join its cluster only once."""
    return tf.distribute.MultiWorkerMirroredStrategy()


class _Workers(Devices):
    """The devices of several machines."""

    def from_chief(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        def first_replicas(values: Tensor) -> Tensor:
            return tf.distribute.get_replica_context().all_gather(values[None], axis=0)[0]

        # Doubles hold every float32 and every counter exactly.
        flat = np.concatenate([np.ravel(array) for array in arrays], dtype=np.float64)
        shared = tf.function(_cluster().run)(first_replicas, (tf.constant(flat),))
        flat = _cluster().experimental_local_results(shared)[0].numpy()
        parts = np.split(flat, np.cumsum([array.size for array in arrays])[:-1])
        return [p.reshape(a.shape).astype(a.dtype) for p, a in zip(parts, arrays, strict=True)]

    @contextlib.contextmanager
    def reporting_lost_workers(self) -> Iterator[None]:
        try:
            yield
        except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as e:
            raise UsageError("Another worker stopped. Start them all again to go on.") from e


def _share(loss: Tensor) -> Tensor:
    """The optimiser sums gradients over replicas, and each loss is already a mean."""
    return loss / tf.distribute.get_strategy().num_replicas_in_sync


class _TensorFlow(interface.Backend):
    # Its calls cost too much for smaller batches.
    inference_values = 4 * interface.Backend.inference_values

    def has_accelerator(self) -> bool:
        return bool(tf.config.get_visible_devices("GPU"))

    def gpu_count(self) -> int:
        return len(tf.config.list_physical_devices("GPU"))

    def devices(self, wanted: int | None) -> Devices:
        gpus = tf.config.list_physical_devices("GPU")
        names = [f"CPU:{index}" for index in range(wanted or 1)]
        if gpus:
            chosen = first_gpus(gpus, wanted)
            names = [f"GPU:{index}" for index in range(len(chosen))]
            # It takes the memory of every GPU that it sees, unless it has started already.
            with contextlib.suppress(RuntimeError):
                tf.config.set_visible_devices(chosen, "GPU")
        if worker_count() > 1:
            if wanted not in (None, len(gpus) or 1):
                raise UsageError("With TF_CONFIG each worker uses all its GPUs; drop --devices.")
            elsewhere = _cluster().num_replicas_in_sync - len(names)
            return _Workers(
                names, _cluster().scope, elsewhere, _cluster().extended.should_checkpoint
            )
        if len(names) == 1:
            return Devices(names)
        if not gpus:
            with contextlib.suppress(RuntimeError):
                logical = [tf.config.LogicalDeviceConfiguration()] * len(names)
                cpu = tf.config.list_physical_devices("CPU")[0]
                tf.config.set_logical_device_configuration(cpu, logical)
            if (found := len(tf.config.list_logical_devices("CPU"))) < len(names):
                raise UsageError(TOO_LATE.format("TensorFlow", found, wanted))
        return Devices(names, tf.distribute.MirroredStrategy(names).scope)

    def train_step(self, model: keras.Model, batch: TensorBatch, *state: Any) -> Losses:
        groups = model.update_groups()
        with tf.GradientTape(persistent=len(groups) > 1) as tape:
            losses = model(batch, training=True)
            targets = [_share(group.optimizer.scale_loss(losses[group.loss])) for group in groups]
        gradients = [
            tape.gradient(target, [v.value for v in group.variables], unconnected_gradients="zero")
            for target, group in zip(targets, groups, strict=True)
        ]
        for group, own in zip(groups, gradients, strict=True):
            group.optimizer.apply(own, group.variables)
        return interface.count_and_record(model, losses, batch)

    def stream(self, pairs: PairBatches) -> tf.data.Dataset:
        return pairs.as_dataset()

    def take_rows(self, table: keras.Variable, rows: Tensor) -> Tensor:
        # The one gather that has a GPU kernel for uint8.
        return table.value.sparse_read(rows)

    def compiled(self, function: Callable[[Tensor], Encoded], network: keras.Model) -> ArrayEncoder:
        tracing = threading.Lock()

        @functools.cache
        def graph(shape: tuple[int, ...], dtype: np.dtype) -> Callable[[Tensor], Encoded]:
            return tf.function(function).get_concrete_function(tf.TensorSpec((None, *shape), dtype))

        def run(batch: np.ndarray) -> dict[str, np.ndarray]:
            with tracing:
                traced = graph(batch.shape[1:], batch.dtype)
            return {name: value.numpy() for name, value in traced(tf.constant(batch)).items()}

        return run

    def replica_count(self, model: keras.Model) -> int:
        return model.distribute_strategy.num_replicas_in_sync

    def replica_context(self) -> tf.distribute.ReplicaContext | None:
        context = tf.distribute.get_replica_context()
        return context if context is not None and context.num_replicas_in_sync > 1 else None

    def scope_of(self, model: keras.Model) -> contextlib.AbstractContextManager[Any]:
        is_within = tf.distribute.has_strategy()
        return contextlib.nullcontext() if is_within else model.distribute_strategy.scope()

    def replicate(self, model: keras.Model, step: Callable[[Any], Losses]) -> Any:
        """Keras's own function fails with several steps a call, or with several workers."""
        if self.replica_count(model) == 1:
            return None
        keras_internals.synchronise_normalisation(model, lambda: bool(self.replica_context()))
        strategy = model.distribute_strategy

        @tf.function(reduce_retracing=True, autograph=False)
        def one(batch: TensorBatch) -> Losses:
            logs = strategy.run(tf.autograph.experimental.do_not_convert(step), (batch,))
            return {name: strategy.reduce("MEAN", value, axis=None) for name, value in logs.items()}

        def several(iterator: Iterator[TensorBatch]) -> Losses:
            logs = None
            for _, batch in zip(range(model.steps_per_execution), iterator, strict=False):
                logs = one(batch)
            if logs is None:
                raise StopIteration
            return logs

        return several


BACKEND = _TensorFlow()
