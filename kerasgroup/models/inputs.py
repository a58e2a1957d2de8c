"""From whatever users hand to a model to checked batches."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np

from kerasgroup import backend, datasets
from kerasgroup.datasets.pairing.samplers import VIEWS
from kerasgroup.datasets.pairing.streams import Batch, PairBatches, own_stream, sample_size
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.utils import environment

_PAIR = VIEWS[:2]
_PEEKED_BATCHES = 16
_MOST_INFERENCE_ROWS = 4096


def as_batch(data: Any, keys: Sequence[str]) -> Batch:
    """Reads a dict, (first, second), (first, second, changed_index), or (one of those, y).

    Only `keys` are kept, so that no factor label reaches a model. One that needs `first` alone
    also takes bare observations, or a dict with `image`. Where a window's later frames are
    missing, the second stands in for them.
    """
    if isinstance(data, tuple | list) and data and isinstance(data[0], Mapping | tuple | list):
        data = data[0]
    if isinstance(data, tuple | list) and len(data) in (2, 3):
        data = dict(zip((*_PAIR, "changed_index"), data, strict=False))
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


def to_numpy(values: Any) -> np.ndarray:
    return keras.ops.convert_to_numpy(values) if keras.ops.is_tensor(values) else np.asarray(values)


@dataclasses.dataclass(frozen=True)
class BatchChecker:
    """Checks the values of batches, and fills up a last one that the replicas can't share out."""

    preprocessing: Preprocessing
    keys: Sequence[str]
    label_limit: int
    replicas: int

    def __call__(self, data: Any) -> Batch:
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

        def check_tensor(key: str, tensor: Any) -> Any:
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


def _split(arrays: Batch, share: float) -> tuple[Batch, Batch]:
    """Keras's `validation_split`: the last rows are for validation."""
    length = len(arrays["first"])
    if not 0 < (kept := int(length * (1 - share))) < length:
        raise UsageError(f"validation_split={share} leaves one part of {length} pairs empty.")
    return {k: v[:kept] for k, v in arrays.items()}, {k: v[kept:] for k, v in arrays.items()}


def in_windows(data: Any, model: keras.Model) -> Any:
    """One of our streams of frames with the method's window; anything else as it is."""
    if (stream := own_stream(data)) is None:
        return data
    widened = stream.with_window(model.window, model.for_sequences.get("gap", 1))
    if widened is stream:
        return data
    return widened if isinstance(data, PairBatches) else widened.as_dataset()


def for_fit(
    model: keras.Model, data: Any, batch_size: int | None, options: dict[str, Any]
) -> tuple[Any, int | None]:
    """The training data and its batch size. Fills in the `options` of `fit` that follow from it."""
    if options.get("sample_weight") is not None or options.get("class_weight") is not None:
        raise UsageError("Pairs cannot be weighted: drop sample_weight and class_weight.")
    if isinstance(data, np.ndarray) and len(model.window) > 1:
        data = datasets.load(data)
    if isinstance(data, datasets.Source):
        if not options.get("steps_per_epoch"):
            if not model.steps:
                raise UsageError("A source gives pairs without end, so pass steps_per_epoch.")
            options["steps_per_epoch"] = math.ceil(model.steps / options.get("epochs", 1))
        pairs = datasets.batches(
            data,
            gap=model.for_sequences.get("gap") if data.pairing == "sequence" else None,
            window=model.window,
            batch_size=batch_size or model.default_batch_size,
            seed=model.seed,
            start_step=model.steps_done,
        )
        data = backend.active.stream(pairs)
        batch_size = None
    if options.get("validation_split") and options.get("validation_data") is None:
        arrays = as_batch(data, model.batch_keys)
        data, options["validation_data"] = _split(arrays, options["validation_split"])
    return in_windows(data, model), batch_size


def in_batches(values: Any, size: int) -> list[np.ndarray]:
    """Rows for a network, given the number of values in each of its observations."""
    array = to_numpy(values)
    if not array.ndim or not len(array):
        raise UsageError(f"Expected a batch with at least one row; got shape {array.shape}.")
    rows = int(np.clip(backend.active.inference_values // size, 1, _MOST_INFERENCE_ROWS))
    return np.split(array, range(rows, len(array), rows))


def map_batches(function: Callable[[np.ndarray], Any], values: Any, size: int) -> list[Any]:
    """`function` of each part that `in_batches` gives, several at a time where that is quicker."""
    parts = in_batches(values, size)
    if not backend.active.infers_in_threads or len(parts) == 1:
        return list(map(function, parts))
    with ThreadPoolExecutor(environment.usable_cores()) as pool:
        return list(pool.map(function, parts))


def sample(data: Any, preprocessing: Preprocessing) -> tuple[Batch, Any]:
    """A few thousand pairs of what `prepare` gave, and that data with none of it used up."""
    size = sample_size(preprocessing)

    def in_own_units(half: np.ndarray) -> np.ndarray:
        is_centred = preprocessing.is_centred(half.shape)
        return half[..., 0] + np.array(preprocessing.mean) if is_centred else half

    if isinstance(data, dict):
        rows = np.random.default_rng(0).permutation(len(data["first"]))[:size]
        return {key: in_own_units(data[key][rows]) for key in _PAIR if key in data}, data
    is_sized = isinstance(data, keras.utils.PyDataset)
    taken = []
    count = 0
    for batch in map(data.__getitem__, range(len(data))) if is_sized else data:
        taken.append(batch[0] if isinstance(batch, tuple) else batch)
        if (count := count + len(taken[-1]["first"])) >= size:
            break
    if isinstance(data, Iterator):
        data = (each for each in itertools.chain(((batch,) for batch in taken), data))
    halves = {key: [to_numpy(batch[key]) for batch in taken] for key in _PAIR if key in taken[0]}
    return {key: in_own_units(np.concatenate(parts)[:size]) for key, parts in halves.items()}, data


def prepare(
    data: Any,
    preprocessing: Preprocessing | None,
    keys: Sequence[str],
    label_limit: int,
    replicas: int,
) -> tuple[Any, Preprocessing]:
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
