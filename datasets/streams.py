"""Endless batches of pairs, as a NumPy iterator or through `tf.data`."""

from typing import Any

import numpy as np

from kerasgroup import environment
from kerasgroup.datasets import samplers
from kerasgroup.datasets.sources import Source
from kerasgroup.errors import UsageError, check_integer

Batch = dict[str, np.ndarray]

# No training run gets this far, so batches from here on are fresh to every model.
FRESH_STEP = 2**40


class PairBatches:
    """An iterator over the batches of steps `start_step`, `start_step + 1`, and so on."""

    def __init__(self, source: Source, sampler: samplers.PairSampler, start_step: int) -> None:
        self.preprocessing = source.preprocessing
        self._source, self.sampler, self._step = source, sampler, start_step

    def at(self, step: int) -> Batch:
        rows = self.sampler(step)
        batch = {
            "first": self._source.observations(rows.first),
            "second": self._source.observations(rows.second),
        }
        return (
            batch if rows.changed_index is None else batch | {"changed_index": rows.changed_index}
        )

    def starting_at(self, step: int) -> "PairBatches":
        return PairBatches(self._source, self.sampler, step)

    def __iter__(self) -> "PairBatches":
        return self

    def __next__(self) -> Batch:
        self._step += 1
        return self.at(self._step - 1)

    def for_backend(self, backend: str) -> Any:
        """The form that a Keras backend reads quickest."""
        return self.as_dataset() if backend == "tensorflow" else self

    def as_dataset(self) -> Any:
        """The remaining batches as a `tf.data.Dataset`, prepared in the background."""
        environment.require("tensorflow", "A tf.data stream (unlike `batches`)")
        import tensorflow as tf

        example = self.at(self._step)

        def fetch(step: Any) -> dict[str, Any]:
            tensors = tf.numpy_function(
                lambda step: list(self.at(int(step)).values()),
                [step],
                [array.dtype for array in example.values()],
                stateful=False,
            )
            return {
                key: tf.ensure_shape(tensor, array.shape)
                for (key, array), tensor in zip(example.items(), tensors, strict=True)
            }

        dataset = tf.data.Dataset.counter(self._step).map(fetch).prefetch(2)
        # `fit` then needn't judge the pixel range from a few batches.
        dataset.preprocessing = self.preprocessing
        return dataset


def batches(
    source: Source,
    *,
    k: int | str | None = None,
    sampler: str | None = None,
    gap: int | None = None,
    batch_size: int = 64,
    seed: int = 0,
    start_step: int = 0,
    held_out: bool = False,
) -> PairBatches:
    """Endless NumPy batches: dicts of `first`, `second` and, with labels, `changed_index`.

    Args:
        k, sampler: for labelled data, "random" and "paper" by default; see `GridPairSampler`.
        gap: for frames, how far apart the two of a pair are; 1 by default.
        batch_size: counts pairs.
        held_out: give pairs for validation: those kept from training, or with labels fresh ones.
    """
    if not isinstance(source, Source):
        raise UsageError(f"Expected a source from datasets.load(); got {type(source).__name__}.")
    check_integer("start_step", start_step, 0)
    rows = samplers.create(
        source, k=k, sampler=sampler, gap=gap, batch_size=batch_size, seed=seed, held_out=held_out
    )
    return PairBatches(source, rows, start_step + (FRESH_STEP if held_out else 0))


def pairs(source: Source, **options: Any) -> Any:
    """The batches of `batches(source, **options)` as an endless `tf.data.Dataset`."""
    return batches(source, **options).as_dataset()
