"""What each backend provides, with the behaviour of one device as the default.

A training step asks four things of a model: calling it on a batch gives its losses,
`update_groups` says what each loss moves, `record` logs them, and `step` counts updates.
"""

import abc
import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np
from keras import ops

from kerasgroup.backend.devices import Devices
from kerasgroup.datasets.pairing.streams import PairBatches

Tensor: TypeAlias = Any
# Views by name: `first`, `second` and so on.
TensorBatch: TypeAlias = dict[str, Tensor]
# An encoder's `mean`, and perhaps its `log_variance`.
Encoded: TypeAlias = dict[str, Tensor]
Losses: TypeAlias = dict[str, Tensor]
ArrayEncoder = Callable[[np.ndarray], dict[str, np.ndarray]]


class UpdateGroup(NamedTuple):
    """The loss named `loss` moves `variables` through `optimizer`."""

    loss: str
    variables: Sequence[keras.Variable]
    optimizer: keras.optimizers.Optimizer


def count_and_record(model: keras.Model, losses: Losses, batch: TensorBatch) -> Losses:
    model.step.assign_add(1)
    return model.record(losses, batch)


class Backend(abc.ABC):
    # Small batches stay in the cache.
    inference_values = 64 * 64 * 64 * 3
    # Whole batches side by side share the cores better than single operations do.
    infers_in_threads = True

    @abc.abstractmethod
    def has_accelerator(self) -> bool: ...

    @abc.abstractmethod
    def gpu_count(self) -> int:
        """Counted without taking any GPU's memory, which worker processes will need."""

    @abc.abstractmethod
    def devices(self, wanted: int | None) -> Devices:
        """The first `wanted` GPUs, by default all; without a GPU, that many logical CPUs."""

    @abc.abstractmethod
    def train_step(self, model: keras.Model, batch: TensorBatch, *state: Any) -> Any:
        """One update, and its logs. JAX passes and returns the variables' state as well."""

    def test_step(self, model: keras.Model, batch: TensorBatch, *state: Any) -> Any:
        return model.record(model(batch, training=False), batch)

    def train_steps(
        self, owner: keras.Model, batches: Sequence[TensorBatch], *state: Any
    ) -> tuple[list[Losses], ...]:
        """One update of each of `owner.members`: their logs, and then any state."""
        steps = zip(owner.members, batches, strict=True)
        return ([member.train_step(batch) for member, batch in steps],)

    def stream(self, pairs: PairBatches) -> Any:
        """The form in which `fit` reads the batches quickest."""
        return pairs

    def take_rows(self, table: keras.Variable, rows: Tensor) -> Tensor:
        return ops.convert_to_tensor(table)[rows]

    def next_seed(self, generator: keras.random.SeedGenerator) -> Any:
        """The `seed` of one draw, unrelated to any draw of a generator with another seed."""
        return generator

    def infer(self, function: Callable[[Any], Any], arrays: Any) -> Any:
        """Calls `function` eagerly, from arrays to arrays, recording nothing for gradients."""
        outputs = function(keras.tree.map_structure(ops.convert_to_tensor, arrays))
        return keras.tree.map_structure(ops.convert_to_numpy, outputs)

    def compiled(self, function: Callable[[Tensor], Encoded], network: keras.Model) -> ArrayEncoder:
        """Like `infer`, for a function of one batch and of the network's current weights."""
        return functools.partial(self.infer, function)

    def replica_count(self, model: keras.Model) -> int:
        """The number of equal parts that each batch is split into."""
        return 1

    def replica_context(self) -> Any:
        """Where a model sees one replica's rows and not the whole batch; otherwise None."""
        return None

    def scope_of(self, model: keras.Model) -> contextlib.AbstractContextManager[Any]:
        """The scope that the model was made in, for variables that are created later."""
        return contextlib.nullcontext()

    def replicate(self, model: keras.Model, step: Callable[[Any], Losses]) -> Any:
        """A function that runs `step` on every replica, or None where Keras's own works."""
        return None
