"""From whatever users hand to a model to checked batches."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import keras
import numpy as np

from kerasgroup.backend import Tensor
from kerasgroup.datasets.pairing.samplers import VIEWS
from kerasgroup.datasets.pairing.streams import Batch, PairBatches, own_stream
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing

_PEEKED_BATCHES = 16
# Arrays as a tuple or a dict, or any stream of such batches that Keras or PyTorch knows.
Pairs: TypeAlias = Any


def as_batch(data: Pairs, keys: Sequence[str]) -> Batch:
    """Reads a dict, (first, second), (first, second, changed_index), or (one of those, y).

    Only `keys` are kept, so that no factor label reaches a model. One that needs `first` alone
    also takes bare observations, or a dict with `image`. Where a window's later frames are
    missing, the second stands in for them.
    """
    if isinstance(data, tuple | list) and data and isinstance(data[0], Mapping | tuple | list):
        data = data[0]
    if isinstance(data, tuple | list) and len(data) in (2, 3):
        data = dict(zip((*VIEWS[:2], "changed_index"), data, strict=False))
    if len(keys) == 1 and hasattr(data, "shape"):
        data = {"first": data}
    if isinstance(data, Mapping) and "image" in data:
        data = {"first": data["image"], **data}
    if not isinstance(data, Mapping):
        raise UsageError(
            "Expected pairs, as (first, second) or a dict with those keys; "
            f"got {type(data).__name__}."
        )
    needed = [key for key in keys if key not in VIEWS[2:]]
    if missing := [key for key in needed if key not in data]:
        raise UsageError(
            f"This model's batches need {', '.join(needed)}; {', '.join(missing)} is missing."
        )
    return {key: data[key if key in data else "second"] for key in keys}


def to_numpy(values: Tensor) -> np.ndarray:
    return keras.ops.convert_to_numpy(values) if keras.ops.is_tensor(values) else np.asarray(values)


@dataclasses.dataclass(frozen=True)
class BatchChecker:
    """Checks the values of batches, and fills up a last one that the replicas can't share out."""

    preprocessing: Preprocessing
    keys: Sequence[str]
    label_limit: int
    replicas: int

    def __call__(self, data: Pairs) -> Batch:
        batch = as_batch(data, self.keys)
        batch = {key: self._check(key, to_numpy(values)) for key, values in batch.items()}
        lengths = {key: len(values) for key, values in batch.items()}
        if len(set(lengths.values())) > 1:
            raise UsageError(f"The parts of a batch must have one length; got {lengths}.")
        if not (length := lengths["first"]) % self.replicas:
            return batch
        rows = np.arange(self._filled(length)) % length
        return {key: values[rows] for key, values in batch.items()}

    def _filled(self, length: Any) -> Any:
        """The length with the first few rows repeated. A replica without rows gives a NaN loss."""
        return length + -length % self.replicas

    def _check(self, key: str, values: np.ndarray) -> np.ndarray:
        if key in VIEWS:
            return self.preprocessing.for_device(self.preprocessing.check(values))
        if values.ndim != 1 or not np.isin(values, np.arange(self.label_limit)).all():
            raise UsageError(
                f"changed_index must hold one whole number a pair, below latent_dim "
                f"({self.label_limit}); got shape {values.shape} with values from "
                f"{values.min()} to {values.max()}."
            )
        return values.astype(np.int32)

    def check_dataset(self, dataset: Any, example: Batch) -> Any:
        import tensorflow as tf

        def check_tensor(key: str, tensor: Tensor) -> Tensor:
            if key in VIEWS and tensor.dtype == tf.uint8 == example[key].dtype:
                return tensor  # Any uint8 value is a valid pixel.
            checked = tf.numpy_function(
                lambda values: self._check(key, values), [tensor], example[key].dtype, False
            )
            return tf.ensure_shape(checked, (tensor.shape[0], *example[key].shape[1:]))

        def check(*parts: Any) -> Batch:
            batch = as_batch(parts if len(parts) > 1 else parts[0], self.keys)
            return {key: check_tensor(key, tensor) for key, tensor in batch.items()}

        checked = dataset.map(check)
        if self.replicas > 1:
            checked = self._for_replicas(checked)
        return checked.prefetch(1)

    def _for_replicas(self, dataset: Any) -> Any:
        import tensorflow as tf

        def fill(batch: Batch) -> Any:
            length = tf.shape(batch["first"])[0]
            rows = tf.range(self._filled(length)) % length
            return tf.data.Dataset.from_tensors({key: tf.gather(batch[key], rows) for key in batch})

        # flat_map hides the batch size. Knowing it, a strategy would fill its first replica from
        # a short batch and leave the last one empty.
        length = dataset.cardinality()
        dataset = dataset.flat_map(fill)
        if length != tf.data.UNKNOWN_CARDINALITY:
            dataset = dataset.apply(tf.data.experimental.assert_cardinality(length))
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = (
            tf.data.experimental.AutoShardPolicy.DATA
        )
        return dataset.with_options(options)


class _CheckedSequence(keras.utils.PyDataset):
    """Any sized iterable of batches, such as a PyDataset or a PyTorch DataLoader, checked."""

    def __init__(self, batches: Any, check: BatchChecker) -> None:
        super().__init__()
        self._batches = batches
        self._check = check
        self._iterator: Iterator[Any] = iter(())

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: int) -> Batch:
        if isinstance(self._batches, keras.utils.PyDataset):
            return self._check(self._batches[index])
        # A loader has no random access and does its own shuffling, so the index is ignored.
        batch = next(self._iterator, None)
        if batch is None:
            self.on_epoch_begin()
            batch = next(self._iterator)
        return self._check(batch)

    def on_epoch_begin(self) -> None:
        if not isinstance(self._batches, keras.utils.PyDataset):
            self._iterator = iter(self._batches)

    def on_epoch_end(self) -> None:
        if isinstance(self._batches, keras.utils.PyDataset):
            self._batches.on_epoch_end()


def check_divides(batch_size: int, replicas: int) -> None:
    if batch_size % replicas:
        lower = batch_size - batch_size % replicas
        raise UsageError(
            f"The batch size, {batch_size}, is shared by {replicas} devices and must be a multiple "
            f"of that, such as {lower or replicas}."
        )


def prepare(
    data: Pairs,
    preprocessing: Preprocessing | None,
    keys: Sequence[str],
    label_limit: int,
    replicas: int,
) -> tuple[Pairs, Preprocessing]:
    """Returns `data` as checked batches that Keras can iterate, and their preprocessing.

    If none is given, the preprocessing is the stream's own, or is judged from all of the
    arrays, or from a stream's first batches.
    """
    stream = own_stream(data)
    if stream is not None:
        preprocessing = preprocessing or stream.preprocessing
    in_memory = isinstance(data, Mapping | tuple | list | np.ndarray) or keras.ops.is_tensor(data)
    if in_memory:
        peeked = [data]
    elif stream is not None:
        peeked = [stream.at(0)]
    else:
        peeked = list(itertools.islice(data, 1 if preprocessing else _PEEKED_BATCHES))
    if not peeked:
        raise UsageError("The data holds no batches.")
    if preprocessing is None:
        halves = [half for batch in peeked for half in as_batch(batch, keys[:2]).values()]
        preprocessing = Preprocessing.from_data([to_numpy(half) for half in halves])
    check = BatchChecker(preprocessing, keys, label_limit, replicas)
    example = check(peeked[0])
    if in_memory:
        return example, preprocessing
    check_divides(len(as_batch(peeked[0], keys)["first"]), replicas)
    if hasattr(data, "as_numpy_iterator"):
        return check.check_dataset(data, example), preprocessing
    if isinstance(data, Iterator):
        peeked = [] if isinstance(data, PairBatches) else peeked
        # Keras wants a tuple from a generator.
        return ((check(batch),) for batch in itertools.chain(peeked, data)), preprocessing
    return _CheckedSequence(data, check), preprocessing
