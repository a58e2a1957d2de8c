"""The devices and machines that a run trains on. Choose them before anything is computed."""

import contextlib
import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from kerasgroup.errors import UsageError, check_integer

_MOST_DEVICES = 64
_TOO_LATE = "{} has already started with {} CPU device(s). Ask for {} in a new process."


@dataclasses.dataclass(frozen=True)
class Devices:
    """
    Attributes:
        names: this machine's devices.
        scope: the context in which to make and fit a model.
        strategy: TensorFlow's, if there are several workers.
    """

    names: tuple[str, ...]
    scope: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
    strategy: Any = None
    is_chief: bool = True

    @property
    def replicas(self) -> int:
        return len(self.names) if self.strategy is None else self.strategy.num_replicas_in_sync

    def __str__(self) -> str:
        elsewhere = self.replicas - len(self.names)
        return ", ".join(self.names) + (f" and {elsewhere} on other workers" if elsewhere else "")

    def from_chief(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The chief's values, on every worker. So workers need not share a file system."""
        if self.strategy is None:
            return list(arrays)
        import tensorflow as tf

        def first_replicas(values: Any) -> Any:
            return tf.distribute.get_replica_context().all_gather(values[None], axis=0)[0]

        # Doubles hold every float32 and every counter exactly.
        flat = np.concatenate([np.ravel(array) for array in arrays], dtype=np.float64)
        shared = tf.function(self.strategy.run)(first_replicas, (tf.constant(flat),))
        flat = self.strategy.experimental_local_results(shared)[0].numpy()
        parts = np.split(flat, np.cumsum([array.size for array in arrays])[:-1])
        return [
            part.reshape(a.shape).astype(a.dtype) for part, a in zip(parts, arrays, strict=True)
        ]

    @contextlib.contextmanager
    def reporting_lost_workers(self) -> Iterator[None]:
        lost: tuple[type[Exception], ...] = ()
        if self.strategy is not None:
            from tensorflow import errors

            lost = (errors.UnavailableError, errors.AbortedError, errors.CancelledError)
        try:
            yield
        except lost as error:
            raise UsageError("Another worker stopped. Start them all again to go on.") from error


def _worker_count() -> int:
    try:
        cluster = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {})
        return len(cluster.get("chief", ())) + len(cluster.get("worker", ()))
    except (ValueError, AttributeError, TypeError) as error:
        raise UsageError(f"TF_CONFIG is not the JSON of a cluster: {error}") from error


def _first(found: Sequence[Any], wanted: int | None) -> Sequence[Any]:
    if wanted and wanted > len(found):
        raise UsageError(f"--devices={wanted}, but this machine has {len(found)} GPU(s).")
    return found[:wanted]


@functools.cache
def _workers() -> Any:
    """A process can join its cluster only once."""
    import tensorflow as tf

    return tf.distribute.MultiWorkerMirroredStrategy()


def _tensorflow(wanted: int | None) -> Devices:
    import tensorflow as tf

    gpus = tf.config.list_physical_devices("GPU")
    if gpus:
        names = [f"GPU:{index}" for index in range(len(_first(gpus, wanted)))]
        # TensorFlow takes the memory of every GPU that it sees, unless it has started already.
        with contextlib.suppress(RuntimeError):
            tf.config.set_visible_devices(_first(gpus, wanted), "GPU")
    else:
        names = [f"CPU:{index}" for index in range(wanted or 1)]
    if _worker_count() > 1:
        if wanted not in (None, len(gpus) or 1):
            raise UsageError("With TF_CONFIG each worker uses all its GPUs; leave out --devices.")
        strategy = _workers()
        return Devices(tuple(names), strategy.scope, strategy, strategy.extended.should_checkpoint)
    if len(names) == 1:
        return Devices(tuple(names))
    if not gpus:
        with contextlib.suppress(RuntimeError):
            logical = [tf.config.LogicalDeviceConfiguration()] * len(names)
            cpu = tf.config.list_physical_devices("CPU")[0]
            tf.config.set_logical_device_configuration(cpu, logical)
        if (found := len(tf.config.list_logical_devices("CPU"))) < len(names):
            raise UsageError(_TOO_LATE.format("TensorFlow", found, wanted))
    return Devices(tuple(names), tf.distribute.MirroredStrategy(names).scope)


def _jax(wanted: int | None) -> Devices:
    import jax

    if wanted:
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", wanted)
    found = jax.local_devices()
    if found[0].platform == "cpu" and len(found) < (wanted := wanted or 1):
        raise UsageError(_TOO_LATE.format("JAX", len(found), wanted))
    names = tuple(f"{device.platform}:{device.id}" for device in _first(found, wanted))
    if len(names) == 1:
        return Devices(names)
    return Devices(names, keras.distribution.DataParallel(devices=list(names)).scope)


def _torch(wanted: int | None) -> Devices:
    if wanted not in (None, 1):
        raise UsageError("PyTorch trains on one device. For several, use tensorflow or jax.")
    return Devices((str(keras.ops.zeros(1).device),))


def gpu_count() -> int:
    """Counted without taking any GPU's memory, which worker processes will need."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return len(tf.config.list_physical_devices("GPU"))
    if keras.backend.backend() == "torch":
        import torch

        return torch.cuda.device_count()
    import jax

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return jax.local_device_count() if jax.default_backend() == "gpu" else 0


def choose(wanted: int | None = None) -> Devices:
    """The first `wanted` GPUs, by default all; without a GPU, that many logical CPU devices."""
    if wanted is not None:
        check_integer("devices", wanted, 1, _MOST_DEVICES)
    backend = keras.backend.backend()
    if backend != "tensorflow" and _worker_count() > 1:
        raise UsageError("TF_CONFIG names several workers, which needs --backend=tensorflow.")
    return {"tensorflow": _tensorflow, "jax": _jax, "torch": _torch}[backend](wanted)
