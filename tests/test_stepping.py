"""Other ways to run the same steps. Run on every backend."""

import keras
import numpy as np
import pytest
from support import small_source

from kerasgroup import backend, datasets, models
from kerasgroup.training import checkpoints, ensemble

SOURCE = small_source()


def train(method, steps_per_execution=1, dtype=None, **options):
    model = models.create(method, seed=0, dtype=dtype, preprocessing=SOURCE.preprocessing)
    model.compile(steps_per_execution=steps_per_execution)
    stream = datasets.batches(SOURCE, batch_size=8).between(0, 12)
    return model, model.fit(stream, steps_per_epoch=6, epochs=2, verbose=0, **options).history


def test_gathering_on_the_device_in_groups_of_steps_changes_nothing():
    plain, _ = train("gvae")
    grouped, _ = train("gvae", 3, data_on_device=True)
    assert grouped.step.numpy() == 12
    for ours, expected in zip(grouped.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("method", "dtype"),
    [
        ("ada_gvae", "mixed_bfloat16"),
        ("ada_gvae", "mixed_float16"),
        ("sparse_contrastive", "mixed_bfloat16"),
    ],
)
def test_mixed_precision_follows_float32_with_its_losses_in_float32(method, dtype):
    model, logs = train(method, dtype=dtype)
    assert model.decoder.layers[-1].compute_dtype == dtype.removeprefix("mixed_")
    losses = model(keras.tree.map_structure(keras.ops.array, datasets.batches(SOURCE).at(0)))
    assert {keras.backend.standardize_dtype(loss.dtype) for loss in losses.values()} == {"float32"}
    assert logs["loss"] == pytest.approx(train(method)[1]["loss"], rel=0.03)
    assert logs["loss"][1] < logs["loss"][0]


def test_seeds_trained_together_equal_those_trained_alone():
    def member(seed):
        settings = {"seed": seed, "discriminator_units": 4, "preprocessing": SOURCE.preprocessing}
        model = models.FactorVAE(**settings)
        model.compile(steps_per_execution=2)
        return model

    streams = [datasets.batches(SOURCE, batch_size=4, seed=seed) for seed in range(2)]
    group = ensemble.Ensemble([member(0), member(1)])
    joined = backend.active.stream(ensemble.JoinedBatches(streams))
    group.fit(joined, steps_per_epoch=4, data_on_device=True, verbose=0)
    for seed, stream in enumerate(streams):
        (alone := member(seed)).fit(stream, steps_per_epoch=4, verbose=0)
        for ours, expected in zip(
            *map(checkpoints.values, (group.members[seed], alone)), strict=True
        ):
            np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-6)
