"""What `fit` and `evaluate` do with their arguments before Keras takes over."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from kerasgroup import backend, datasets
from kerasgroup.datasets.pairing.samplers import VIEWS
from kerasgroup.datasets.pairing.streams import Batch, PairBatches, own_stream, sample_size
from kerasgroup.errors import UsageError
from kerasgroup.models import inputs
from kerasgroup.models.inputs import Pairs
from kerasgroup.preprocessing import Preprocessing

# The keywords of Keras's `fit` or `evaluate`. These functions fill in those that the data implies.
Options = dict[str, Any]


def _in_windows(model: keras.Model, data: Pairs) -> Pairs:
    """One of our streams of frames with the method's window; anything else as it is."""
    if (stream := own_stream(data)) is None:
        return data
    widened = stream.with_window(model.window, model.for_sequences.get("gap", 1))
    if widened is stream:
        return data
    return widened if isinstance(data, PairBatches) else widened.as_dataset()


def _stream_of(model: keras.Model, source: datasets.Source, options: Options) -> Pairs:
    if not options.get("steps_per_epoch"):
        if not model.steps:
            raise UsageError("A source gives pairs without end, so pass steps_per_epoch.")
        options["steps_per_epoch"] = math.ceil(model.steps / options.get("epochs", 1))
    pairs = datasets.batches(
        source,
        gap=model.for_sequences.get("gap") if source.pairing == "sequence" else None,
        window=model.window,
        batch_size=options.pop("batch_size", None) or model.default_batch_size,
        seed=model.seed,
        start_step=model.steps_done,
    )
    return backend.active.stream(pairs)


def _split(arrays: Batch, share: float) -> tuple[Batch, Batch]:
    """Keras's `validation_split`: the last rows are for validation."""
    length = len(arrays["first"])
    if not 0 < (kept := int(length * (1 - share))) < length:
        raise UsageError(f"validation_split={share} leaves one part of {length} pairs empty.")
    return {k: v[:kept] for k, v in arrays.items()}, {k: v[kept:] for k, v in arrays.items()}


def training_pairs(model: keras.Model, data: Pairs, options: Options) -> Pairs:
    """The pairs to train on, given those, or a source, or frames in order."""
    if options.get("sample_weight") is not None or options.get("class_weight") is not None:
        raise UsageError("Pairs cannot be weighted: drop sample_weight and class_weight.")
    if isinstance(data, np.ndarray) and len(model.window) > 1:
        data = datasets.load(data)
    if isinstance(data, datasets.Source):
        data = _stream_of(model, data, options)
    if options.get("validation_split") and options.get("validation_data") is None:
        arrays = inputs.as_batch(data, model.batch_keys)
        data, options["validation_data"] = _split(arrays, options["validation_split"])
    return _in_windows(model, data)


def checked(model: keras.Model, data: Pairs, options: Options, size: str = "batch_size") -> Pairs:
    """Any form of pairs as batches that Keras can read, with the model built for them.

    Args:
        size: the option that says how many pairs of arrays make a batch.
    """
    count = backend.active.replica_count(model)
    data, model.preprocessing = inputs.prepare(
        _in_windows(model, data), model.preprocessing, model.batch_keys, model.latent_dim, count
    )
    if isinstance(data, dict):
        options[size] = options.get(size) or options.get("batch_size") or model.default_batch_size
        inputs.check_divides(options[size], count)
    if not model.compiled:
        with backend.active.scope_of(model):
            model.compile()
    model.build_optimizers()
    return data


def sample(data: Pairs, preprocessing: Preprocessing) -> tuple[Batch, Pairs]:
    """A few thousand pairs of what `checked` gave, and that data with none of it used up."""
    size = sample_size(preprocessing)

    def in_own_units(half: np.ndarray) -> np.ndarray:
        is_centred = preprocessing.is_centred(half.shape)
        return half[..., 0] + np.array(preprocessing.mean) if is_centred else half

    if isinstance(data, dict):
        rows = np.random.default_rng(0).permutation(len(data["first"]))[:size]
        return {key: in_own_units(data[key][rows]) for key in VIEWS[:2] if key in data}, data
    is_sized = isinstance(data, keras.utils.PyDataset)
    taken = []
    count = 0
    for batch in map(data.__getitem__, range(len(data))) if is_sized else data:
        taken.append(batch[0] if isinstance(batch, tuple) else batch)
        if (count := count + len(taken[-1]["first"])) >= size:
            break
    if isinstance(data, Iterator):
        data = (each for each in itertools.chain(((batch,) for batch in taken), data))
    keys = [key for key in VIEWS[:2] if key in taken[0]]
    halves = {key: np.concatenate([inputs.to_numpy(each[key]) for each in taken]) for key in keys}
    return {key: in_own_units(half[:size]) for key, half in halves.items()}, data
