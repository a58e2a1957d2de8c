"""PyTorch: eager steps on one device."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import torch

from kerasgroup.backend import interface
from kerasgroup.backend.devices import Devices, check_one_worker
from kerasgroup.backend.interface import Losses, TensorBatch
from kerasgroup.errors import MAX_SEED, UsageError


class _Torch(interface.Backend):
    infers_in_threads = False

    def has_accelerator(self) -> bool:
        return keras.ops.zeros(1).device.type != "cpu"

    def gpu_count(self) -> int:
        return torch.cuda.device_count()

    def devices(self, wanted: int | None) -> Devices:
        check_one_worker()
        if wanted not in (None, 1):
            raise UsageError("PyTorch trains on one device. For several, use tensorflow or jax.")
        return Devices([str(keras.ops.zeros(1).device)])

    def train_step(self, model: keras.Model, batch: TensorBatch, *state: Any) -> Losses:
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
            for group, own in zip(groups, gradients, strict=True):
                group.optimizer.apply(own, group.variables)
            return interface.count_and_record(model, losses, batch)

    def next_seed(self, generator: keras.random.SeedGenerator) -> Any:
        if generator.state.value.is_meta:
            return generator
        # Keras would use seed + count, which makes seed 0's second draw seed 1's first.
        seed, count = generator.next().tolist()
        return (int(np.random.SeedSequence(seed).generate_state(1)[0]) + count) % MAX_SEED

    def infer(self, function: Callable[[Any], Any], arrays: Any) -> Any:
        with torch.no_grad():
            return super().infer(function, arrays)


BACKEND = _Torch()
