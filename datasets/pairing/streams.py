"""Endless batches of pairs, as a NumPy iterator or through `tf.data`."""

import math
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kerasgroup.datasets.pairing import samplers
from kerasgroup.datasets.sources import Source
from kerasgroup.errors import UsageError, check_integer
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.utils import environment

Batch = dict[str, np.ndarray]

# No training run gets this far, so batches from here on are fresh to every model.
FRESH_STEP = 2**40
_SAMPLED_PAIRS = 4096
_SAMPLED_VALUES = 1 << 28
_STREAM_OF_DATASET: "weakref.WeakKeyDictionary[Any, PairBatches]" = weakref.WeakKeyDictionary()


def sample_size(preprocessing: Preprocessing) -> int:
    """How many pairs stand for all of the data, in a method's `begin` and `finish`."""
    return min(_SAMPLED_PAIRS, _SAMPLED_VALUES // preprocessing.size)


class PairBatches:
    """An iterator over the batches of the steps from `start`, and before `stop` if given.

    `options` are the arguments of `samplers.create` that made the sampler.
    """

    def __init__(
        self,
        source: Source,
        sampler: samplers.PairSampler,
        start: int,
        stop: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.source = source
        self.sampler = sampler
        self._step = start
        self._stop = stop
        self.options = options or {}
        self.preprocessing = source.preprocessing

    def rows_at(self, step: int) -> Batch:
        return {key: rows.astype(np.int32) for key, rows in self.sampler(step).by_key().items()}

    def at(self, step: int) -> Batch:
        rows = self.rows_at(step)
        views = (key for key in rows if key in samplers.VIEWS)
        return rows | {key: self.source.observations(rows[key]) for key in views}

    def sample(self) -> Batch:
        halves = map(self.source.observations, self.sample_rows())
        return dict(zip(samplers.VIEWS, halves, strict=False))

    def sample_rows(self) -> np.ndarray:
        """A few thousand pairs like the stream's own, the same wherever the stream stands.

        From a table, the first half ignores the weights, so it has as many still pairs as the data.
        """
        size = sample_size(self.preprocessing)
        steps = range(FRESH_STEP, FRESH_STEP + math.ceil(size / self.sampler.batch_size))
        rows = np.concatenate([self.sampler(step)[:2] for step in steps], axis=1)[:, :size]
        if isinstance(self.sampler, samplers.TableSampler):
            table = self.sampler.table.rows
            rows[:, : size // 2] = table[np.linspace(0, len(table) - 1, size // 2, dtype=int)].T
        return rows

    def with_window(self, window: Sequence[int], gap: int | str) -> "PairBatches":
        """The stream of frames that a method asks for, but with any gap that was chosen."""
        if self.source.pairing != "sequence" or not self.options:
            return self
        if len(self.options["window"]) >= len(window):
            return self
        options: dict[str, Any] = self.options | {
            "window": window,
            "gap": self.options["gap"] or gap,
        }
        sampler = samplers.create(self.source, **options)
        return PairBatches(self.source, sampler, self._step, self._stop, options)

    def between(self, start: int, stop: int | None = None) -> "PairBatches":
        return PairBatches(self.source, self.sampler, start, stop, self.options)

    def _advance(self) -> int | None:
        if self._step == self._stop:
            return None
        self._step += 1
        return self._step - 1

    def __iter__(self) -> "PairBatches":
        return self

    def __next__(self) -> Batch:
        if (step := self._advance()) is None:
            raise StopIteration
        return self.at(step)

    def row_numbers(self) -> Iterator[Batch]:
        """Goes on with rows in place of observations."""
        return map(self.rows_at, iter(self._advance, None))

    def as_dataset(self, row_numbers: bool = False) -> Any:
        """The remaining batches as a `tf.data.Dataset`, prepared in the background."""
        environment.require("tensorflow", "A tf.data stream (unlike `batches`)")
        import tensorflow as tf

        at = self.rows_at if row_numbers else self.at
        example = at(self._step)

        def fetch(step: Any) -> dict[str, Any]:
            tensors = tf.numpy_function(
                lambda step: list(at(int(step)).values()),
                [step],
                [array.dtype for array in example.values()],
                stateful=False,
            )
            return {
                key: tf.ensure_shape(tensor, array.shape)
                for (key, array), tensor in zip(example.items(), tensors, strict=True)
            }

        steps = tf.data.Dataset.counter(self._step)
        steps = steps if self._stop is None else steps.take(self._stop - self._step)
        options = tf.data.Options()
        # There is nothing to tune, and freeing an iterator waits for the tuner, up to a minute.
        options.autotune.enabled = False
        dataset = steps.map(fetch).prefetch(2).with_options(options)
        _STREAM_OF_DATASET[dataset] = self.between(self._step, self._stop)
        return dataset


def own_stream(data: Any) -> PairBatches | None:
    """The stream behind an unchanged result of `batches` or `pairs`; None for other data."""
    if isinstance(data, PairBatches):
        return data
    return next((stream for made, stream in _STREAM_OF_DATASET.items() if made is data), None)


def batches(
    source: Source,
    *,
    k: int | str | None = None,
    sampler: str | None = None,
    gap: int | str | None = None,
    window: Sequence[int] = (1,),
    batch_size: int = 64,
    seed: int = 0,
    start_step: int = 0,
    held_out: bool = False,
) -> PairBatches:
    """Endless NumPy batches: dicts of `first`, `second` and, with labels, `changed_index`.

    Args:
        k, sampler: for labelled data, "random" and "paper" by default; see `GridPairSampler`.
        gap: for frames, how far apart the two of a pair are; 1 by default, or "auto" to follow the
            data's pace.
        window: for frames, the multiples of the gap at which further ones follow the first.
            (1, 4) gives `second` at one gap and `third` at four, or at the clip's end if sooner.
        batch_size: counts pairs.
        held_out: give pairs for validation: those kept from training, or with labels fresh ones.
    """
    if not isinstance(source, Source):
        raise UsageError(f"Expected a source from datasets.load(); got {type(source).__name__}.")
    check_integer("start_step", start_step, 0)
    options: dict[str, Any] = {"k": k, "sampler": sampler, "gap": gap, "window": window}
    options |= {"batch_size": batch_size, "seed": seed, "held_out": held_out}
    start = start_step + (FRESH_STEP if held_out else 0)
    return PairBatches(source, samplers.create(source, **options), start, options=options)


def pairs(source: Source, **options: Any) -> Any:
    """The batches of `batches(source, **options)` as an endless `tf.data.Dataset`."""
    return batches(source, **options).as_dataset()
