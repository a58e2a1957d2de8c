"""From whatever users hand to `fit` to batches: dicts of `first`, `second`, `changed_index`."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np

from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing

Batch = dict[str, Any]

_PAIR = ("first", "second")
_PEEKED_BATCHES = 16


def as_batch(data: Any, with_label: bool) -> Batch:
    """Reads a dict, (first, second), (first, second, changed_index), or (one of those, y).

    Every other key is dropped, so that no factor label reaches a model.
    """
    keys = (*_PAIR, "changed_index") if with_label else _PAIR
    if isinstance(data, tuple | list) and data and isinstance(data[0], Mapping | tuple | list):
        data = data[0]
    if isinstance(data, tuple | list) and len(data) in (2, 3):
        data = dict(zip((*_PAIR, "changed_index"), data, strict=False))
    if not isinstance(data, Mapping):
        raise UsageError(
            "Expected pairs, as (first, second) or a dict with those keys; "
            f"got {type(data).__name__}."
        )
    if missing := [key for key in keys if key not in data]:
        raise UsageError(
            f"This model's batches need {', '.join(keys)}; {', '.join(missing)} is missing."
        )
    return {key: data[key] for key in keys}


def to_numpy(values: Any) -> np.ndarray:
    return keras.ops.convert_to_numpy(values) if keras.ops.is_tensor(values) else np.asarray(values)


@dataclasses.dataclass(frozen=True)
class BatchChecker:
    """Checks the values of batches. `label_limit` is None for models that take no label."""

    preprocessing: Preprocessing
    label_limit: int | None

    def __call__(self, data: Any) -> Batch:
        batch = as_batch(data, self.label_limit is not None)
        batch = {key: self._check(key, to_numpy(values)) for key, values in batch.items()}
        lengths = {key: len(values) for key, values in batch.items()}
        if len(set(lengths.values())) > 1:
            raise UsageError(f"The parts of a batch must have one length; got {lengths}.")
        return batch

    def _check(self, key: str, values: np.ndarray) -> np.ndarray:
        if key in _PAIR:
            return self.preprocessing.check(values)
        if values.ndim != 1 or not np.isin(values, np.arange(self.label_limit or 0)).all():
            raise UsageError(
                f"changed_index must hold one whole number a pair, below latent_dim "
                f"({self.label_limit}); got shape {values.shape} with values from "
                f"{values.min()} to {values.max()}."
            )
        return values.astype(np.int32)

    def check_dataset(self, dataset: Any, example: Batch) -> Any:
        import tensorflow as tf

        def check_tensor(key: str, tensor: Any) -> Any:
            if key in _PAIR and tensor.dtype == tf.uint8 == example[key].dtype:
                return tensor  # Any uint8 value is a valid pixel.
            checked = tf.numpy_function(
                lambda values: self._check(key, values), [tensor], example[key].dtype, False
            )
            return tf.ensure_shape(checked, (tensor.shape[0], *example[key].shape[1:]))

        def check(*parts: Any) -> Batch:
            batch = as_batch(parts if len(parts) > 1 else parts[0], self.label_limit is not None)
            return {key: check_tensor(key, tensor) for key, tensor in batch.items()}

        return dataset.map(check).prefetch(1)


class _CheckedSequence(keras.utils.PyDataset):
    """Any sized iterable of batches, such as a PyDataset or a PyTorch DataLoader, checked."""

    def __init__(self, batches: Any, check: BatchChecker) -> None:
        super().__init__()
        self._batches, self._check = batches, check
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


def prepare(
    data: Any, preprocessing: Preprocessing | None, label_limit: int | None
) -> tuple[Any, Preprocessing]:
    """Returns `data` as checked batches that Keras can iterate, and their preprocessing.

    If none is given, the preprocessing is the stream's own, or is judged from all of the
    arrays, or from a stream's first batches.
    """
    preprocessing = preprocessing or getattr(data, "preprocessing", None)
    in_memory = isinstance(data, Mapping | tuple | list | np.ndarray) or keras.ops.is_tensor(data)
    if in_memory:
        peeked = [data]
    else:
        peeked = list(itertools.islice(data, 1 if preprocessing else _PEEKED_BATCHES))
    if not peeked:
        raise UsageError("The data holds no batches.")
    if preprocessing is None:
        halves = [half for batch in peeked for half in as_batch(batch, False).values()]
        preprocessing = Preprocessing.from_data([to_numpy(half) for half in halves])
    check = BatchChecker(preprocessing, label_limit)
    example = check(peeked[0])
    if in_memory:
        return example, preprocessing
    if hasattr(data, "as_numpy_iterator"):
        return check.check_dataset(data, example), preprocessing
    if isinstance(data, Iterator):
        # Keras wants a tuple from a generator.
        return ((check(batch),) for batch in itertools.chain(peeked, data)), preprocessing
    return _CheckedSequence(data, check), preprocessing
