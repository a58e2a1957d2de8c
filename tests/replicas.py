"""Prints, for each case, how far training on two replicas strays from training on one.

The replicas are two logical devices, or the two workers that TF_CONFIG names.
"""

import contextlib
import json
import sys

import numpy as np
from support import small_grid, small_source

import kerasgroup
from kerasgroup.errors import UsageError


def normalised_encoder():
    import keras

    def dense(units, seed):
        return keras.layers.Dense(units, kernel_initializer=keras.initializers.HeUniform(seed))

    inputs = keras.Input((8, 8, 3))
    hidden = keras.layers.BatchNormalization(momentum=0.5)(
        dense(8, 0)(keras.layers.Flatten()(inputs))
    )
    return keras.Model(inputs, (dense(10, 1)(hidden), dense(10, 2)(hidden)))


def outcome(scope, method, steps_per_execution=1, data=None, encoder=lambda: None, **options):
    """The updates, the moving statistics, and each logged value."""
    import keras

    def flat(weights):
        return np.concatenate([weight.numpy().ravel() for weight in weights])

    source = small_source()
    kerasgroup.models.FactorVAE.discriminator_optimizer = lambda _: keras.optimizers.SGD(0.01)
    with scope():
        small = {"discriminator_units": 16} if method == "factor_vae" else {}
        model = kerasgroup.models.create(
            method, **small, seed=0, preprocessing=source.preprocessing, encoder=encoder()
        )
        model.ready()
        # Adam would hide a gradient of the wrong size.
        rate = 1e-4 if method in ("annealed_vae", "dip_vae_i", "dip_vae_ii") else 1e-2
        # Tracing four steps takes TensorFlow longer than running them.
        is_eager = scope is contextlib.nullcontext and keras.backend.backend() == "tensorflow"
        running = {"steps_per_execution": steps_per_execution, "run_eagerly": is_eager}
        model.compile(keras.optimizers.SGD(rate), **running)
        before = flat(model.trainable_weights)
        if data is None:
            data, options = kerasgroup.datasets.pairs(source, batch_size=12), {"steps_per_epoch": 4}
        # Read before a method's last step, whose ordering of latents can turn on a rounding error.
        moving = []
        reader = keras.callbacks.LambdaCallback(
            on_train_end=lambda _: moving.extend(
                flat(model.non_trainable_weights[1:] or [model.step])
            )
        )
        logs = model.fit(data, shuffle=False, verbose=0, callbacks=[reader], **options).history
    assert model.step.numpy() == 4
    return flat(model.trainable_weights) - before, moving, *logs.values()


def error(scope, method, **case):
    one = outcome(contextlib.nullcontext, method, **case | {"steps_per_execution": 1})
    two = outcome(scope, method, **case)
    pairs = zip(one, two, strict=True)
    # NumPy's max, since Python's would pass over a NaN.
    return np.max([np.linalg.norm(np.subtract(a, b)) / (np.linalg.norm(a) or 1) for a, b in pairs])


def ragged_cases(scope):
    """Inputs whose last batch is short, or doesn't divide."""
    import tensorflow as tf

    images = small_grid()[0]
    even, odd = (images[:26], images[1:27]), (images[:25], images[1:26])
    with np.testing.assert_raises_regex(UsageError, "multiple of that, such as 6"):
        outcome(scope, "ada_gvae", data=even, batch_size=7)
    padded = outcome(scope, "ada_gvae", data=odd, batch_size=8, validation_data=odd)
    assert all(np.isfinite(part).all() for part in padded)
    stream = tf.data.Dataset.from_tensor_slices(even).batch(8)
    return {
        "arrays": error(scope, "ada_gvae", data=even, batch_size=8, validation_data=even),
        "dataset": error(scope, "ada_gvae", data=stream, validation_data=stream),
    }


def main(mode):
    from kerasgroup import backend

    if tensorflow := sys.modules.get("kerasgroup.backend.tensorflow"):
        # Optimising a graph would take longer than its four steps.
        tensorflow.tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    scope = backend.active.devices(None if mode == "workers" else 2).scope
    errors = {
        method: error(scope, method, steps_per_execution=2) for method in kerasgroup.models.METHODS
    }
    errors["normalised"] = error(scope, "ada_gvae", encoder=normalised_encoder)
    if mode == "devices":
        errors |= ragged_cases(scope)
    if tensorflow:
        tensorflow._share = lambda loss: loss
    return errors | {"unscaled": error(scope, "ada_gvae")}


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1]), default=float))
