"""Prints, for each method, how far training on two devices strays from training on one."""

import contextlib
import json
import os

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"

import numpy as np
from support import small_source

import kerasgroup


def two_device_scope():
    import keras

    if keras.backend.backend() == "jax":
        return keras.distribution.DataParallel().scope
    import tensorflow as tf

    halves = [tf.config.LogicalDeviceConfiguration()] * 2
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope


def update_and_loss(method, scope):
    import keras

    source = small_source()
    with scope():
        model = kerasgroup.models.create(method, seed=0, preprocessing=source.preprocessing)
        # Adam would hide a gradient of the wrong size.
        model.compile(keras.optimizers.SGD(0.01))
        model.ready()
        before = np.concatenate([weight.numpy().ravel() for weight in model.trainable_weights])
        stream = kerasgroup.datasets.pairs(source, batch_size=16)
        loss = model.fit(stream, steps_per_epoch=3, verbose=0).history["loss"][0]
    assert model.step.numpy() == 3
    return np.concatenate([w.numpy().ravel() for w in model.trainable_weights]) - before, loss


if __name__ == "__main__":
    scope, errors = two_device_scope(), []
    for method in ("ada_gvae", "sparse_contrastive"):
        one, two = update_and_loss(method, contextlib.nullcontext), update_and_loss(method, scope)
        errors += [
            float(np.linalg.norm(a - b) / np.linalg.norm(a)) for a, b in zip(one, two, strict=True)
        ]
    print(json.dumps(errors))
