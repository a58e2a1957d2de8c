"""A source's observations kept on the accelerator, so that a step is sent row numbers alone."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgroup import backend, replicas
from kerasgroup.backend import Logs
from kerasgroup.datasets import Source
from kerasgroup.datasets.samplers import VIEWS
from kerasgroup.datasets.streams import own_stream
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing

# Half of a small GPU. It holds Cars3D, SmallNORB and dSprites.
MAX_BYTES = 4 << 30
_BLOCK = 4096


def _is_worthwhile(source: Source, observations_drawn: float) -> bool:
    size = len(source) * source.observations(np.zeros(1, int)).nbytes
    return backend.has_accelerator() and size <= MAX_BYTES and observations_drawn > len(source)


class _Resident:
    """No layer, so that Keras neither tracks nor saves the table."""

    def __init__(self, source: Source, preprocessing: Preprocessing) -> None:
        def observations(rows: np.ndarray) -> np.ndarray:
            return preprocessing.for_device(preprocessing.check(source.observations(rows)))

        example = observations(np.zeros(1, int))
        self.source, self.shape = source, example.shape[1:]
        table = np.empty((len(source), example.size), example.dtype)
        for rows in np.array_split(np.arange(len(source)), len(source) // _BLOCK + 1):
            table[rows] = observations(rows).reshape(len(rows), -1)
        self.table = keras.Variable(table, dtype=table.dtype.name, trainable=False, autocast=False)


class HoldsData(keras.Model):
    """Lets a model's training step take row numbers in place of observations."""

    _resident: _Resident | None = None
    preprocessing: Any

    @property
    def non_trainable_variables(self) -> list[keras.Variable]:
        # JAX passes these to the step. It would compile any other array into the program.
        own = super().non_trainable_variables
        return [*own, self._resident.table] if self._resident else own

    def release_data(self) -> None:
        """Forgets the table, and the compiled steps that read it."""
        self._resident = self.train_function = self.test_function = None

    def as_rows(self, data: Any, wanted: bool | None, steps: float) -> Any:
        """One of our streams as row numbers, with its source on the device; or else None."""
        stream = own_stream(data)
        if stream is None or replicas.count(self) > 1:
            if wanted:
                raise UsageError("data_on_device needs one device, and a stream from datasets.")
            return None
        if wanted is None:
            wanted = _is_worthwhile(stream.source, 2 * stream.sampler.batch_size * steps)
        if not wanted:
            return None
        if self._resident is None or self._resident.source is not stream.source:
            self.release_data()
            self._resident = _Resident(stream.source, self.preprocessing)
        if isinstance(data, Iterator):
            return ((rows,) for rows in stream.row_numbers())
        return stream.as_dataset(row_numbers=True)

    def looked_up(self, batch: Logs, state: Any = None) -> Logs:
        """The batch with any row numbers replaced by their observations."""
        if self._resident is None:
            return batch
        table = self._resident.table if state is None else state[1][-1]
        shape = (-1, *self._resident.shape)
        return batch | {
            key: ops.reshape(backend.take_rows(table, rows), shape)
            for key, rows in batch.items()
            if key.endswith(VIEWS) and len(rows.shape) == 1
        }
