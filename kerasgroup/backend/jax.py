"""JAX: pure steps that pass the variables' state, and whole batches that it splits itself."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import keras
import numpy as np
from keras import tree

from kerasgroup.backend import interface
from kerasgroup.backend.devices import TOO_LATE, Devices, check_one_worker, first_gpus
from kerasgroup.backend.interface import ArrayEncoder, Encoded, Losses, Tensor, TensorBatch
from kerasgroup.errors import UsageError

Variables = Sequence[Sequence[keras.Variable]]
State = tuple[list[Tensor], ...]


def _variables(model: keras.Model) -> Variables:
    """Those behind the state that Keras passes to a training step."""
    slots = model.optimizer.variables
    return model.trainable_variables, model.non_trainable_variables, slots, model.metrics_variables


def _scope(variables: Variables, state: State) -> keras.StatelessScope:
    """A scope in which variables read and write `state`."""
    pairs = zip(tree.flatten(variables), tree.flatten(state), strict=True)
    return keras.StatelessScope(list(pairs), collect_losses=True)


def _state_of(scope: keras.StatelessScope, variables: Variables) -> State:
    return tuple([scope.get_current_value(variable) for variable in part] for part in variables)


def _assign(variables: Variables, state: State) -> None:
    for variable, value in zip(tree.flatten(variables), tree.flatten(state), strict=True):
        variable.assign(value)


class _Jax(interface.Backend):
    def has_accelerator(self) -> bool:
        return jax.default_backend() != "cpu"

    def gpu_count(self) -> int:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        return jax.local_device_count() if jax.default_backend() == "gpu" else 0

    def devices(self, wanted: int | None) -> Devices:
        check_one_worker()
        if wanted:
            with contextlib.suppress(RuntimeError):
                jax.config.update("jax_num_cpu_devices", wanted)
        found = jax.local_devices()
        if found[0].platform == "cpu" and len(found) < (wanted := wanted or 1):
            raise UsageError(TOO_LATE.format("JAX", len(found), wanted))
        names = [f"{device.platform}:{device.id}" for device in first_gpus(found, wanted)]
        if len(names) == 1:
            return Devices(names)
        return Devices(names, keras.distribution.DataParallel(devices=names).scope)

    def train_step(self, model: keras.Model, batch: TensorBatch, *state: Any) -> Any:
        groups = model.update_groups()
        variables = _variables(model)
        ((weights, *others),) = state

        def forward(trainable: list[Tensor]) -> tuple[list[Tensor], tuple[Losses, State]]:
            with _scope(variables, (trainable, *others)) as scope:
                losses = model(batch, training=True)
                targets = [group.optimizer.scale_loss(losses[group.loss]) for group in groups]
            return targets, (losses, _state_of(scope, variables))

        targets, backward, (losses, new_state) = jax.vjp(forward, weights, has_aux=True)
        position = {id(variable): index for index, variable in enumerate(variables[0])}
        with _scope(variables, new_state) as scope:
            for group, target in zip(groups, targets, strict=True):
                (of_all,) = backward([jax.numpy.full_like(t, t is target) for t in targets])
                gradients = [of_all[position[id(variable)]] for variable in group.variables]
                # Loss scaling branches on the gradients, which needs a step without side effects.
                parts = (group.variables, group.optimizer.variables)
                own, slots = _state_of(scope, parts)
                _assign(parts, group.optimizer.stateless_apply(slots, gradients, own))
            logs = interface.count_and_record(model, losses, batch)
        return logs, _state_of(scope, variables)

    def test_step(self, model: keras.Model, batch: TensorBatch, *state: Any) -> Any:
        trainable, fixed, _, metrics = _variables(model)
        with _scope((trainable, fixed, metrics), *state) as scope:
            logs = super().test_step(model, batch)
        return logs, _state_of(scope, (trainable, fixed, metrics))

    def train_steps(self, owner: keras.Model, batches: Sequence[TensorBatch], *state: Any) -> Any:
        logs = []
        with _scope(_variables(owner), *state) as scope:
            for member, batch in zip(owner.members, batches, strict=True):
                own, updated = member.train_step(_state_of(scope, _variables(member)), batch)
                _assign(_variables(member), updated)
                logs.append(own)
        return logs, _state_of(scope, _variables(owner))

    def compiled(self, function: Callable[[Tensor], Encoded], network: keras.Model) -> ArrayEncoder:
        variables = network.variables

        @jax.jit
        def pure(state: list[Tensor], batch: Tensor) -> Encoded:
            with _scope([variables], (state,)):
                return function(batch)

        def run(batch: np.ndarray) -> dict[str, np.ndarray]:
            # Each length is compiled anew, so there are only powers of two.
            spare = (1 << (len(batch) - 1).bit_length()) - len(batch)
            padded = np.concatenate([batch, batch[:spare]]) if spare else batch
            outputs = pure([variable.value for variable in variables], padded)
            return {name: np.asarray(value)[: len(batch)] for name, value in outputs.items()}

        return run

    def replica_count(self, model: keras.Model) -> int:
        distribution = keras.distribution.distribution()
        return 1 if distribution is None else distribution.device_mesh.devices.size


BACKEND = _Jax()
