"""Several models in one compiled step, so that an accelerator has enough to do."""

from collections.abc import Sequence
from typing import Any, Literal

import keras

from kerasgroup import backend
from kerasgroup.datasets.pairing.samplers import VIEWS
from kerasgroup.datasets.pairing.streams import Batch, PairBatches
from kerasgroup.models import PairModel
from kerasgroup.models.resident import ResidentData


def prefixes(count: int) -> list[str]:
    return [f"{index}/" for index in range(count)]


def _joined(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    named = zip(prefixes(len(parts)), parts, strict=True)
    return {prefix + key: value for prefix, part in named for key, value in part.items()}


def of_member(joined: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {k.removeprefix(prefix): value for k, value in joined.items() if k.startswith(prefix)}


class JoinedBatches(PairBatches):
    """The batches of several streams of one source, under prefixed keys."""

    def __init__(
        self, streams: Sequence[PairBatches], start: int = 0, stop: int | None = None
    ) -> None:
        super().__init__(streams[0].source, streams[0].sampler, start, stop)
        self._streams = streams

    def rows_at(self, step: int) -> Batch:
        return _joined([stream.rows_at(step) for stream in self._streams])

    def at(self, step: int) -> Batch:
        # `Ensemble.fit` passes these on unchecked.
        batch = _joined([stream.at(step) for stream in self._streams])
        views = (key for key in batch if key.endswith(VIEWS))
        return batch | {key: self.preprocessing.for_device(batch[key]) for key in views}

    def between(self, start: int, stop: int | None = None) -> "JoinedBatches":
        return JoinedBatches(self._streams, start, stop)


class Ensemble(keras.Model):
    """Gives each compiled member its own batch, and so the updates that it would make alone."""

    def __init__(self, members: Sequence[PairModel]) -> None:
        super().__init__()
        self.members = list(members)
        self.resident = ResidentData()
        self.preprocessing = members[0].ready()
        for member in members:
            member.build_optimizers()
        # As the model's own, these reach JAX's step.
        self._slots = [slot for member in members for slot in member.optimizer.variables]
        self.built = True
        # Keras wants an optimiser. This one has nothing to move.
        idle = keras.optimizers.SGD()
        idle.build([])
        self.compile(idle, steps_per_execution=members[0].steps_per_execution)

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return [metric for member in self.members for metric in member.metrics]

    @property
    def non_trainable_variables(self) -> list[keras.Variable]:
        return super().non_trainable_variables + self.resident.variables

    def fit(
        self,
        stream: Any,
        steps_per_epoch: int,
        data_on_device: bool | None,
        updates_only: Literal[True] = True,
        **kwargs: Any,
    ) -> Any:
        rows = self.resident.rows(self, stream, data_on_device, steps_per_epoch * len(self.members))
        if rows is None and isinstance(stream, PairBatches):
            rows = ((batch,) for batch in stream)
        data = stream if rows is None else rows
        return super().fit(data, steps_per_epoch=steps_per_epoch, shuffle=False, **kwargs)

    def train_step(self, *state_and_data: Any) -> Any:
        *state, data = state_and_data
        joined = self.resident.looked_up(data if isinstance(data, dict) else data[0], *state)
        batches = [of_member(joined, prefix) for prefix in prefixes(len(self.members))]
        logs, *state = backend.active.train_steps(self, batches, *state)
        return (_joined(logs), *state) if state else _joined(logs)
