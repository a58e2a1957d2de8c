"""The quick routes against Keras's own layers. Run on every backend."""

import keras
import numpy as np
import pytest

from kerasgroup import models
from kerasgroup.backend.cpu import micro_batches
from kerasgroup.networks import architectures
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.utils import environment


def update_and_codes(images):
    model = models.AdaGVAE(seed=0, preprocessing=Preprocessing(images.shape[2:]))
    model.compile(keras.optimizers.SGD(1e-3))
    model.ready()
    before = model.get_weights()
    model.fit(tuple(images), batch_size=4, shuffle=False, verbose=0)
    return *map(np.subtract, model.get_weights(), before), model.encode(images[0])


@pytest.mark.parametrize("shape", [(32, 40, 1), (34, 31, 3)])
def test_kernels_and_micro_batches_change_no_number(shape, monkeypatch):
    images = np.random.default_rng(0).integers(256, size=(2, 4, *shape), dtype=np.uint8)
    monkeypatch.setattr(environment, "usable_cores", lambda: 4)
    ours = update_and_codes(images)
    monkeypatch.setattr(architectures, "Shrink", keras.layers.Conv2D)
    monkeypatch.setattr(architectures, "Grow", keras.layers.Conv2DTranspose)
    for found, expected in zip(ours, update_and_codes(images), strict=True):
        assert np.linalg.norm(found - expected) <= 1e-3 * np.linalg.norm(expected)


def test_a_network_that_mixes_rows_gets_the_whole_batch(monkeypatch):
    monkeypatch.setattr(environment, "usable_cores", lambda: 4)
    inputs = keras.Input((32, 32, 3))
    own = architectures.encoder((32, 32, 3), 10, "paper", 0)
    encoder = keras.Model(inputs, own(keras.layers.BatchNormalization()(inputs)))
    model = models.SparseContrastive(preprocessing=Preprocessing((32, 32, 3)))
    model.ready()
    assert micro_batches.count(model, encoder) == 1
    parts = 4 if keras.backend.backend() == "tensorflow" else 1
    assert {micro_batches.count(model, each) for each in (own, model.encoder, model.decoder)} == {
        parts
    }


def test_compiled_encoding_follows_the_weights_for_any_batch():
    model = models.AdaGVAE(seed=0, preprocessing=Preprocessing((3,), "vector", (0,) * 3, (1,) * 3))
    vectors = np.random.default_rng(0).normal(size=(9000, 3)).astype(np.float32)
    for _ in range(2):
        codes = model.encode(vectors)
        np.testing.assert_allclose(codes, keras.ops.convert_to_numpy(model(vectors)), atol=1e-5)
        model.fit((vectors[:8], vectors[8:16]), verbose=0)
