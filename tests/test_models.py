import keras
import numpy as np
import pytest
from support import small_grid, small_source

from kerasgroup import datasets, models, networks
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.training import checkpoints

IMAGES, _ = small_grid()
FIRST, SECOND = IMAGES[:8], IMAGES[30:38]


def untrained(preprocessing):
    return models.AdaGVAE(seed=0, preprocessing=preprocessing)


@pytest.mark.parametrize(
    ("architecture", "channels", "counts"),
    [
        ("reference", 1, (309_204, 381_313)),
        ("reference", 3, (310_228, 382_339)),
        ("paper", 1, (382_932, 381_313)),
        ("paper", 3, (383_956, 382_339)),
    ],
)
def test_networks_have_the_published_sizes(architecture, channels, counts):
    arguments = ((64, 64, channels), 10, architecture, 0)
    built = (networks.encoder(*arguments), networks.decoder(*arguments))
    assert tuple(network.count_params() for network in built) == counts


@pytest.mark.parametrize("architecture", networks.ARCHITECTURES)
@pytest.mark.parametrize("shape", [(1, 1, 1), (28, 28, 1), (37, 100, 4), (128, 96, 3), (7,)])
def test_networks_fit_any_shape(architecture, shape):
    assert networks.decoder(shape, 3, architecture, 0).output_shape == (None, *shape)
    assert networks.encoder(shape, 3, architecture, 0).output["mean"].shape == (None, 3)


def test_the_default_optimiser_is_the_papers():
    model = models.AdaGVAE()
    model.compile()
    config = model.optimizer.get_config()
    chosen = [config[name] for name in ("learning_rate", "beta_1", "beta_2", "epsilon")]
    assert chosen == pytest.approx([1e-4, 0.9, 0.999, 1e-8], rel=1e-6)


class Sequence(keras.utils.PyDataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        return FIRST, SECOND


def test_every_layout_of_a_batch_gives_the_same_loss():
    import tensorflow as tf
    import torch

    model = untrained(small_source().preprocessing)
    pair, labels = {"first": FIRST, "second": SECOND}, np.arange(8)
    layouts = [
        pair | {"factors": labels},
        [FIRST, SECOND],
        (FIRST, SECOND, labels),
        ((FIRST, SECOND), labels),
        (FIRST / 255, SECOND.astype(np.int64)),
        iter([(FIRST, SECOND)]),
        Sequence(),
        torch.utils.data.DataLoader(list(zip(FIRST, SECOND, strict=True)), batch_size=8),
        tf.data.Dataset.from_tensor_slices((FIRST, SECOND)).batch(8),
        tf.data.Dataset.from_tensors(({"first": FIRST / 255, "second": SECOND}, labels)),
    ]
    expected = model.selection_loss((FIRST, SECOND))
    for layout in layouts:
        assert model.selection_loss(layout, steps=1) == pytest.approx(expected, rel=1e-6)
    assert model.evaluate(FIRST, SECOND, verbose=0, return_dict=True)[
        "reconstruction_loss"
    ] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("method", models.METHODS)
def test_fit_learns_and_the_saved_model_goes_on(method, tmp_path):
    chosen = {"seed": 3, "learning_rate": 2e-3, "architecture": "paper", "latent_dim": 9}
    model = models.create(method, **chosen)
    model.compile()
    stream = datasets.pairs(small_source(), batch_size=16)
    history = model.fit(
        stream, steps_per_epoch=30, epochs=3, validation_data=stream.take(1), verbose=0
    ).history
    # AnnealedVAE's own loss chases a moving target.
    losses = history["val_reconstruction_loss" if method == "annealed_vae" else "val_loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert type(loaded) is type(model)
    assert {name: getattr(loaded, name) for name in chosen} == chosen
    assert loaded.preprocessing == small_source().preprocessing
    np.testing.assert_array_equal(loaded.encode(IMAGES), model.encode(IMAGES))
    np.testing.assert_allclose(loaded.predict(IMAGES, verbose=0), model.encode(IMAGES), atol=1e-4)
    assert (int(loaded.step.numpy()), int(loaded.optimizer.iterations.numpy())) == (90, 90)
    assert not model.changed(IMAGES, IMAGES).counts.any()


def test_fit_resumes_exactly_from_a_checkpoint(tmp_path):
    def fit_until(last_step, folder):
        model = untrained(small_source().preprocessing)
        model.compile()
        step = checkpoints.restore(model, folder)
        stream = datasets.pairs(small_source(), start_step=step)
        model.fit(stream, steps_per_epoch=last_step - step, verbose=0)
        checkpoints.save(model, folder)
        return model.get_weights()

    fit_until(2, tmp_path / "parts")
    np.testing.assert_equal(fit_until(5, tmp_path / "parts"), fit_until(5, tmp_path / "whole"))


def test_a_binary_model_reads_both_conventions_whatever_the_batch_holds():
    ones = (IMAGES[..., 0] > 0).astype(np.uint8)
    model = models.AdaGVAE(seed=0)
    model.fit((ones, ones[::-1]), verbose=0)
    assert model.preprocessing.kind == "binary"
    expected = model.encode(ones.astype(np.float32))
    for images in (ones, ones * 255, ones.astype(bool), np.concatenate([ones[:9], ones[9:] * 255])):
        np.testing.assert_allclose(model.encode(images), expected, atol=1e-6)


def test_any_other_model_divides_even_a_dark_image_by_255():
    model, dark = untrained(Preprocessing((8, 8, 3))), np.ones((1, 8, 8, 3), np.uint8)
    np.testing.assert_allclose(model.encode(dark), model.encode(dark / 255), atol=1e-7)


def test_a_vae_reports_the_changes_that_stand_out():
    inputs = keras.Input((4,))
    model = models.AdaGVAE(
        latent_dim=4,
        encoder=keras.Model(inputs, [inputs * 1, inputs * 0]),
        preprocessing=Preprocessing((4,), "vector", (0,) * 4, (1,) * 4),
    )
    changes = model.changed(np.zeros((3, 4)), np.array([[9, 2, 0, -8], [0, 1, 0, 0], [0, 0, 2, 0]]))
    assert changes.mask.astype(int).tolist() == [[1, 0, 0, 1], [0, 0, 0, 0], [0, 0, 1, 0]]
    assert changes.counts.tolist() == [2, 0, 1]


def test_vectors_come_back_in_their_own_units():
    vectors = np.random.default_rng(0).normal([1000, -5], [50, 0.1], (256, 2))
    model = models.AdaGVAE(seed=0, beta=0.01, learning_rate=1e-3)
    model.fit((vectors, vectors), epochs=25, verbose=0)
    error = model.decode(model.encode(vectors)) - vectors
    assert (np.abs(error).mean(axis=0) < [15, 0.03]).all()


def test_own_networks_train_with_their_regularisers(tmp_path):
    def make(strength):
        inputs = keras.Input((8, 8, 3))
        flat = keras.layers.Flatten()(inputs)
        ones = {"kernel_initializer": keras.initializers.Constant(0.01)}
        mean = keras.layers.Dense(2, kernel_regularizer=keras.regularizers.L1(strength), **ones)
        encoder = keras.Model(inputs, [mean(flat), keras.layers.Dense(2, **ones)(flat)])
        decoder = keras.Sequential(
            [keras.layers.Dense(192, **ones), keras.layers.Reshape((8, 8, 3))]
        )
        return models.AdaGVAE(latent_dim=2, encoder=encoder, decoder=decoder, seed=0)

    plain, regularised = make(0.0), make(1.0)
    losses = [m.fit((FIRST, SECOND), verbose=0).history["loss"][0] for m in (plain, regularised)]
    assert losses[1] - losses[0] == pytest.approx(192 * 2 * 0.01, abs=1e-3)
    plain.save(tmp_path / "own.keras")
    np.testing.assert_array_equal(
        models.load(tmp_path / "own.keras").encode(FIRST), plain.encode(FIRST)
    )


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (models.AdaGVAE, FIRST, "Expected pairs"),
        (models.AdaGVAE, (FIRST, SECOND[:4]), "one length"),
        (models.AdaGVAE, (FIRST, np.arange(8)), "Expected a batch of shape"),
        (models.AdaGVAE, (FIRST * np.nan, SECOND), "NaN"),
        (models.GVAE, (FIRST, SECOND), "changed_index is missing"),
        (models.GVAE, (FIRST, SECOND, np.arange(8) + 3), "below latent_dim"),
    ],
)
def test_bad_data_is_refused_before_training(model, data, message):
    with pytest.raises(UsageError, match=message):
        model().fit(data)


def test_a_bad_batch_late_in_a_stream_is_refused():
    import tensorflow as tf

    good = FIRST / np.float32(255)
    stream = tf.data.Dataset.from_tensor_slices((np.stack([good, good, good * 9]),) * 2)
    with pytest.raises(Exception, match=r"must lie in 0\.\.1"):
        untrained(Preprocessing((8, 8, 3))).fit(stream, verbose=0)


def test_bad_uses_are_explained():
    with pytest.raises(UsageError, match="seen no data"):
        models.AdaGVAE().encode(FIRST)
    with pytest.raises(UsageError, match=r"\(n, 8, 8, 3\)"):
        untrained(Preprocessing((8, 8, 3))).encode(FIRST[0])
    with pytest.raises(UsageError, match="latent_dim is 10"):
        encoder = networks.encoder((8, 8, 3), 4, "paper", 0)
        models.AdaGVAE(encoder=encoder).fit((FIRST, SECOND))
