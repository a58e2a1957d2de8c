"""All that differs between TensorFlow, JAX and PyTorch: gradients, and running a step.

The steps here ask four things of a model: calling it on a batch gives its losses,
`update_groups` says what each loss moves, `record` logs them, and `step` counts updates.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np
from keras import ops

from kerasgroup import environment
from kerasgroup.errors import MAX_SEED

Tensor: TypeAlias = Any
Logs = dict[str, Tensor]

if keras.backend.backend() != "tensorflow" and environment.owns_process():
    environment.keep_freed_memory()


class UpdateGroup(NamedTuple):
    """The loss named `loss` moves `variables` through `optimizer`."""

    loss: str
    variables: Sequence[keras.Variable]
    optimizer: keras.optimizers.Optimizer


def has_accelerator() -> bool:
    if keras.backend.backend() == "torch":
        return ops.zeros(1).device.type != "cpu"
    if keras.backend.backend() == "jax":
        import jax

        return jax.default_backend() != "cpu"
    import tensorflow as tf

    return bool(tf.config.get_visible_devices("GPU"))


def next_seed(generator: keras.random.SeedGenerator) -> Any:
    """The `seed` of one draw, unrelated to any draw of a generator with another seed."""
    if keras.backend.backend() != "torch" or generator.state.value.is_meta:
        return generator
    # Keras seeds PyTorch with seed + count, which makes seed 0's second draw seed 1's first.
    seed, count = generator.next().tolist()
    return (int(np.random.SeedSequence(seed).generate_state(1)[0]) + count) % MAX_SEED


def take_rows(table: keras.Variable, rows: Tensor) -> Tensor:
    if keras.backend.backend() == "tensorflow":
        # The one gather for which TensorFlow has a GPU kernel on uint8.
        return table.value.sparse_read(rows)
    return ops.convert_to_tensor(table)[rows]


def _apply(groups: Sequence[UpdateGroup], gradients: Sequence[Sequence[Tensor]]) -> None:
    for group, group_gradients in zip(groups, gradients, strict=True):
        group.optimizer.apply(group_gradients, group.variables)


def _finish(model: Any, losses: Logs, batch: Logs) -> Logs:
    model.step.assign_add(1)
    return model.record(losses, batch)


def _share(loss: Tensor) -> Tensor:
    """The optimiser sums gradients over replicas, and each loss is already a mean."""
    import tensorflow as tf

    return loss / tf.distribute.get_strategy().num_replicas_in_sync


def _tensorflow_train_step(model: Any, batch: Logs) -> Logs:
    import tensorflow as tf

    groups = model.update_groups()
    with tf.GradientTape(persistent=len(groups) > 1) as tape:
        losses = model(batch, training=True)
        targets = [_share(group.optimizer.scale_loss(losses[group.loss])) for group in groups]
    gradients = [
        tape.gradient(target, [v.value for v in group.variables], unconnected_gradients="zero")
        for target, group in zip(targets, groups, strict=True)
    ]
    _apply(groups, gradients)
    return _finish(model, losses, batch)


def _torch_train_step(model: Any, batch: Logs) -> Logs:
    import torch

    groups = model.update_groups()
    losses = model(batch, training=True)
    gradients = [
        torch.autograd.grad(
            group.optimizer.scale_loss(losses[group.loss]),
            [variable.value for variable in group.variables],
            retain_graph=group is not groups[-1],
            materialize_grads=True,
        )
        for group in groups
    ]
    with torch.no_grad():
        _apply(groups, gradients)
        return _finish(model, losses, batch)


def _scope(variables: Sequence[Sequence[Any]], state: Sequence[Sequence[Tensor]]) -> Any:
    """A scope in which variables read and write `state`, as JAX's pure functions need."""
    pairs = zip(keras.tree.flatten(variables), keras.tree.flatten(state), strict=True)
    return keras.StatelessScope(list(pairs), collect_losses=True)


def _state_of(scope: Any, variables: Sequence[Sequence[Any]]) -> tuple[list[Tensor], ...]:
    return tuple([scope.get_current_value(variable) for variable in part] for part in variables)


def jax_variables(model: Any) -> tuple[list[keras.Variable], ...]:
    """The variables behind the state that Keras passes to a training step on JAX."""
    slots = model.optimizer.variables
    return model.trainable_variables, model.non_trainable_variables, slots, model.metrics_variables


def _jax_train_step(model: Any, state: Any, batch: Logs) -> tuple[Logs, Any]:
    import jax

    groups = model.update_groups()
    variables = jax_variables(model)

    def forward(trainable: list[Tensor]) -> tuple[list[Tensor], Any]:
        with _scope(variables, (trainable, *state[1:])) as scope:
            losses = model(batch, training=True)
            targets = [group.optimizer.scale_loss(losses[group.loss]) for group in groups]
        return targets, (losses, _state_of(scope, variables))

    targets, backward, (losses, new_state) = jax.vjp(forward, state[0], has_aux=True)
    position = {id(variable): index for index, variable in enumerate(variables[0])}
    gradients = []
    for group, chosen in zip(groups, targets, strict=True):
        (of_all,) = backward([jax.numpy.full_like(each, each is chosen) for each in targets])
        gradients.append([of_all[position[id(variable)]] for variable in group.variables])
    with _scope(variables, new_state) as scope:
        for group, group_gradients in zip(groups, gradients, strict=True):
            # Loss scaling branches on the gradients, which JAX allows only without side effects.
            parts = (group.variables, group.optimizer.variables)
            weights, slots = _state_of(scope, parts)
            updated = group.optimizer.stateless_apply(slots, group_gradients, weights)
            for variable, value in zip(*map(keras.tree.flatten, (parts, updated)), strict=True):
                variable.assign(value)
        logs = _finish(model, losses, batch)
    return logs, _state_of(scope, variables)


def train_step(model: Any, *state_and_batch: Any) -> Any:
    """One update. JAX passes and returns the state as well."""
    steps: dict[str, Any] = {
        "tensorflow": _tensorflow_train_step,
        "jax": _jax_train_step,
        "torch": _torch_train_step,
    }
    return steps[keras.backend.backend()](model, *state_and_batch)


def test_step(model: Any, *state_and_batch: Any) -> Any:
    *state, batch = state_and_batch
    if not state:
        return model.record(model(batch, training=False), batch)
    variables = (model.trainable_variables, model.non_trainable_variables, model.metrics_variables)
    with _scope(variables, state[0]) as scope:
        logs = model.record(model(batch, training=False), batch)
    return logs, _state_of(scope, variables)
