"""SparseMotion's objective and last step. Those not marked run on every backend."""

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from motion_oracle import Oracle
from scipy.optimize import approx_fprime
from support import everything, sensor_log

import kerasgroup
from kerasgroup import backend, datasets, metrics, models, networks, replicas
from kerasgroup.datasets.synthetic import glide
from kerasgroup.errors import UsageError
from kerasgroup.layers import moments
from kerasgroup.models import unmixing


def fixed_draw(shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("kind", ["image", "vector"])
def test_the_loss_and_its_gradients_match_the_oracle(kind, monkeypatch):
    source = datasets.Glide(200) if kind == "image" else sensor_log(200)[0]
    # The last window nearly repeats the first, so it is no wrong answer for it.
    rows = np.array([0, 40, 80, 120, 160, 0])
    views = [source.observations(rows + offset) for offset in (0, 1, 1 + np.arange(6) % 5 * 3)]
    monkeypatch.setattr(
        replicas,
        "normal_like",
        lambda tensor, _: keras.ops.convert_to_tensor(fixed_draw((len(rows), tensor.shape[1]))),
    )
    model = models.SparseMotion(sparsity=3, steps=100, seed=0, preprocessing=source.preprocessing)
    model.compile(keras.optimizers.SGD(1.0))
    model.ready()
    frames = everything(source)
    model.begin({"first": frames[:-1], "second": frames[1:]})
    model.step.assign(15)
    for bias in (v for v in model.trainable_weights if len(v.shape) == 1):
        # At 0, the empty background would lie on a ReLU's kink.
        bias.assign(0.05 * fixed_draw(tuple(bias.shape)))
    before = {id(v): v.numpy().astype(float) for v in model.weights}
    batch = dict(zip(model.views, views, strict=True))
    logs = model.fit(batch, shuffle=False, verbose=0, updates_only=True).history
    scaled = [source.preprocessing.scaled(view).astype(float) for view in views]

    def loss(changed):
        return Oracle(model, before | changed, fixed_draw).loss(scaled, sparsity=1.5)

    assert logs["code_loss"][0] == pytest.approx(loss({}), rel=2e-4)
    of_decoder = set(map(id, model.decoder.weights))
    for variable in (v for v in model.trainable_weights if id(v) not in of_decoder):
        value = before[id(variable)]
        gradient = value - variable.numpy()
        length = np.linalg.norm(gradient) + 1e-12
        # Mostly along the gradient, so that a wrong size shows as well as a wrong direction.
        direction = gradient / length + fixed_draw(value.shape) / np.sqrt(value.size)
        up, down = (loss({id(variable): value + step * direction}) for step in (1e-6, -1e-6))
        slope = pytest.approx((up - down) / 2e-6, abs=0.01 * length + 1e-5)
        assert np.sum(gradient * direction) == slope, variable.path


def test_the_moments_of_an_ellipse_are_its_geometry():
    covered = glide.ellipse_coverage(*np.array([[40.0], [24.0], [12.0], [0.5]]))
    found = backend.active.infer(lambda maps: moments.of_maps(maps, 0 * maps + 0.25), covered)
    expected = [
        np.pi * 72 / 64**2,
        [0.25, -0.25],
        45 / 32**2,
        0.6 * np.cos([1, 1 - np.pi / 2]),
        0.25,
    ]
    for value, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.squeeze(value), wanted, rtol=0.02)


def test_the_gradient_of_the_last_step():
    rng = np.random.default_rng(0)
    changes, matrix = rng.laplace(size=(50, 3)), rng.normal(size=(3, 3))
    value, gradient = unmixing.sparse_change_objective(matrix, changes)
    numeric = approx_fprime(
        matrix.ravel(),
        lambda flat: unmixing.sparse_change_objective(flat.reshape(3, 3), changes)[0],
    )
    np.testing.assert_allclose(gradient.ravel(), numeric, atol=1e-5)
    assert unmixing.sparse_change_objective(matrix * [1, -2, 9], changes)[0] == pytest.approx(value)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(2, 4))
def test_the_last_step_unmixes_orders_and_switches_off(seed, count):
    factors = glide.gliding_factors(20_000, count, seed)[::3]
    mixing = np.linalg.qr(np.random.default_rng(seed).normal(size=(6, count)))[0].T
    candidates = 7 + factors @ mixing
    seen = factors * 1.5 ** np.arange(count)
    forward, back = unmixing.unmix(candidates[:-1], candidates[1:], seen[:-1], 5, ["free"] * 6)
    latents = forward(candidates)
    found = metrics.mcc(latents, factors)
    assert found["score"] > 0.99
    assert found["matched_codes"] == list(reversed(range(count)))
    assert (np.diff(latents.std(axis=0)[:count]) < 0).all() and not latents[:, count:].any()
    np.testing.assert_allclose(back(latents), candidates, atol=1e-6)


def test_the_sine_and_cosine_of_one_factor_become_one_latent():
    angle, other = glide.gliding_factors(3000, 2, 0).T
    candidates = np.c_[np.cos(3.5 * angle), np.sin(3.5 * angle), 2 * other]
    forward, _ = unmixing.unmix(candidates[:-1], candidates[1:], candidates[1:], 3, ["free"] * 3)
    latents = forward(candidates)
    assert not latents[:, 2].any() and metrics.mcc(latents, np.c_[angle, other])["score"] > 0.97


def test_a_short_fit_finds_the_position_and_survives_saving(tmp_path):
    source = datasets.Glide(300)
    frames = everything(source)[:, 8:56, 3:61]
    model = models.SparseMotion(steps=2, seed=0)
    model.fit(frames, batch_size=8, verbose=0)
    codes = model.encode(frames)
    assert min(metrics.mcc(codes, source.factors(np.arange(300)))["per_factor"][:2]) > 0.95
    np.testing.assert_allclose(model.encode(frames[7:8]), codes[7:8], atol=1e-3)
    model.save(tmp_path / "model.keras")
    loaded = models.load(tmp_path / "model.keras")
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())
    assert loaded.decode(codes[:2]).shape == (2, 48, 58, 3)


@pytest.mark.one_backend
def test_mixed_precision_leaves_the_moments_exact():
    losses = []
    for policy in ("float32", "mixed_bfloat16"):
        model = models.SparseMotion(steps=1, seed=0, dtype=policy)
        losses += model.fit(datasets.Glide(60), batch_size=8, verbose=0).history["code_loss"]
    assert losses[1] == pytest.approx(losses[0], rel=0.01)


@pytest.mark.one_backend
def test_glide_gives_one_latent_a_factor():
    source, unseen = datasets.Glide(), datasets.Glide(1000, seed=1)
    model = models.SparseMotion(steps=400, seed=0)
    model.fit(datasets.pairs(source), steps_per_epoch=400, verbose=0)
    found = kerasgroup.evaluate(model.encode, unseen, "mcc")["mcc"]
    assert found["score"] > 0.93
    frames, factors = everything(unseen), unseen.factors(np.arange(1000))
    active = model.active_latents(frames)
    assert active.tolist() == list(range(len(active))) and 6 <= len(active) <= 8
    mask = model.changed(frames[:-1], frames[1:]).mask[:, found["matched_codes"][0]]
    speed = np.abs(np.diff(factors[:, 0]))
    assert mask[speed > 0.01].mean() > 0.9 and mask[speed == 0].mean() < 0.1
    errors = model.decode(model.encode(frames)) - frames / 255
    assert np.mean(errors**2) < 0.4 * (frames / 255).var(axis=0).mean()


@pytest.mark.one_backend
def test_own_networks_and_frames_without_change():
    frames = np.full((30, 8, 8, 3), 90, np.uint8)
    own = {"decoder": networks.decoder((8, 8, 3), 4, "paper", 0)}
    for networks_given in (own, own | {"encoder": networks.encoder((8, 8, 3), 4, "paper", 0)}):
        model = models.SparseMotion(latent_dim=4, steps=2, seed=0, **networks_given)
        assert np.isfinite(model.fit(frames, verbose=0).history["loss"]).all()
        assert not model.encode(frames).any() and np.isfinite(model.decode(np.ones((1, 4)))).all()
    with pytest.raises(UsageError, match="steps_per_epoch"):
        models.AdaGVAE().fit(datasets.load(frames))


@pytest.mark.one_backend
def test_the_last_step_loses_no_batch_and_leaves_training_alone():
    stream = datasets.batches(sensor_log(400)[0], window=(1, 4), batch_size=8)
    batches = [stream.at(step) for step in range(6)]

    def trained(*parts, **options):
        model = models.SparseMotion(steps=6, seed=0, preprocessing=stream.preprocessing)
        for part in parts:
            model.fit(iter(part), steps_per_epoch=len(part), verbose=0, **options)
        return [weight.numpy() for weight in model.trainable_weights]

    np.testing.assert_equal(trained(batches[:3], batches[3:]), trained(batches, updates_only=True))


def test_a_copy_saved_during_fit_has_its_latents_and_training_is_unchanged(tmp_path):
    source, codes = sensor_log(300)[0], []
    vectors = source.observations(np.arange(300))
    for callbacks in ([], [keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras")]):
        model = models.SparseMotion(steps=4, seed=0)
        model.fit(source, batch_size=16, epochs=2, callbacks=callbacks, verbose=0)
        codes.append(model.encode(vectors))
    np.testing.assert_allclose(codes[1], codes[0], atol=1e-4)
    saved = models.load(tmp_path / "2.keras").encode(vectors)
    np.testing.assert_allclose(saved, codes[0], atol=1e-4)
