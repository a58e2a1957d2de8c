"""A source's observations kept on the accelerator, so that a step is sent row numbers alone."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgroup import backend
from kerasgroup.backend import TensorBatch
from kerasgroup.datasets import Source
from kerasgroup.datasets.pairing.samplers import VIEWS
from kerasgroup.datasets.pairing.streams import own_stream
from kerasgroup.errors import UsageError

# Half of a small GPU. It holds Cars3D, SmallNORB and dSprites.
MAX_BYTES = 4 << 30
_BLOCK = 4096


def _is_worthwhile(source: Source, observations_drawn: float) -> bool:
    size = len(source) * source.observations(np.zeros(1, int)).nbytes
    return (
        backend.active.has_accelerator() and size <= MAX_BYTES and observations_drawn > len(source)
    )


class ResidentData:
    """No layer, so that Keras neither tracks nor saves the table.

    Attributes:
        variables: the table, if there is one. A model lists it last among its non-trainable
            variables, since JAX would compile any other array into the step.
    """

    def __init__(self) -> None:
        self.variables: list[keras.Variable] = []
        self._source: Source | None = None
        self._shape: tuple[int, ...] = ()

    def release(self, model: keras.Model) -> None:
        """Forgets the table, and the model's compiled steps that read it."""
        self.variables = []
        self._source = model.train_function = model.test_function = None

    def _hold(self, model: keras.Model, source: Source) -> None:
        def observations(rows: np.ndarray) -> np.ndarray:
            return model.preprocessing.for_device(
                model.preprocessing.check(source.observations(rows))
            )

        self.release(model)
        example = observations(np.zeros(1, int))
        table = np.empty((len(source), example.size), example.dtype)
        for rows in np.array_split(np.arange(len(source)), len(source) // _BLOCK + 1):
            table[rows] = observations(rows).reshape(len(rows), -1)
        self.variables = [
            keras.Variable(table, dtype=table.dtype.name, trainable=False, autocast=False)
        ]
        self._source = source
        self._shape = example.shape[1:]

    def rows(self, model: keras.Model, data: Any, wanted: bool | None, steps: float) -> Any:
        """One of our streams as row numbers, with its source on the device; or else None."""
        stream = own_stream(data)
        if stream is None or backend.active.replica_count(model) > 1:
            if wanted:
                raise UsageError("data_on_device needs one device, and a stream from datasets.")
            return None
        if wanted is None:
            wanted = _is_worthwhile(stream.source, 2 * stream.sampler.batch_size * steps)
        if not wanted:
            return None
        if self._source is not stream.source:
            self._hold(model, stream.source)
        if isinstance(data, Iterator):
            return ((rows,) for rows in stream.row_numbers())
        return stream.as_dataset(row_numbers=True)

    def looked_up(self, batch: TensorBatch, state: Any = None) -> TensorBatch:
        """The batch with any row numbers replaced by their observations."""
        if not self.variables:
            return batch
        table = self.variables[0] if state is None else state[1][-1]
        return batch | {
            key: ops.reshape(backend.active.take_rows(table, rows), (-1, *self._shape))
            for key, rows in batch.items()
            if key.endswith(VIEWS) and len(rows.shape) == 1
        }
