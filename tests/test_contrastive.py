"""SparseContrastive and its parts. Those not marked run on every backend."""

import runpy

import keras
import numpy as np
import oracle
import pytest
import torch
from support import TESTS, factor_source, small_grid

import kerasgroup
from kerasgroup import backend, datasets, models, networks, optimizers
from kerasgroup.layers import AmplitudeSpectrum, EdgeStrength
from kerasgroup.losses import contrastive
from kerasgroup.models import frame_noise
from kerasgroup.preprocessing import Preprocessing

UNSCALED = Preprocessing((3,), "vector", (0,) * 3, (1,) * 3)


def pairs_of_vectors():
    first, second = np.random.default_rng(0).normal(0, 2, (2, 8, 3)).astype(np.float32)
    second[:3] = first[:3] + 0.1
    return first, second


def linear(name):
    matrix = np.random.default_rng(len(name)).normal(size=(3, 3))
    return keras.layers.Dense(
        3, use_bias=False, kernel_initializer=keras.initializers.Constant(matrix), name=name
    )


@pytest.mark.parametrize(("step", "tolerance"), [(0, 10), (30, 5.75), (50, 35 / 12), (90, 1.5)])
def test_the_objective_and_its_gradients_match_the_oracle(step, tolerance):
    encoder = keras.Sequential([keras.Input((3,)), linear("mean")])
    options = {"independence": 2.0, "pruning": 0.5, "steps": 100}
    model = models.SparseContrastive(
        latent_dim=3, encoder=encoder, preprocessing=UNSCALED, **options
    )
    model.compile(keras.optimizers.SGD(1.0))
    model.ready()
    model.step.assign(step)
    before = [encoder.get_weights()[0], np.log([1.5, 0.5, 1.0]) / 5]
    model.encoder.set_weights(before)
    logs = model.fit(pairs_of_vectors(), shuffle=False, verbose=0).history
    matrix, gate = (torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in before)
    codes = [torch.tensor(half, dtype=torch.float64) @ matrix for half in pairs_of_vectors()]
    weights = (5 * gate).exp() if step >= 50 else torch.ones(3, dtype=torch.float64)
    info_nce, dependence, redundancy = oracle.contrastive_terms(*codes, weights, tolerance)
    penalty = 0.5 * (redundancy + 0.01 * weights.sum()) if step >= 50 else 2 * dependence
    assert logs["contrastive_loss"][0] == pytest.approx(info_nce.item(), rel=1e-5)
    rest = logs["loss"][0] - logs["reconstruction_loss"][0] / 3
    assert rest == pytest.approx((info_nce + penalty).item(), rel=1e-4)
    gradients = torch.autograd.grad(info_nce + penalty, [matrix, gate], materialize_grads=True)
    for old, new, gradient in zip(before, model.encoder.get_weights(), gradients, strict=True):
        np.testing.assert_allclose(old - new, gradient, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("step", "tolerance"), [(0, 10), (3, 5.75), (9, 1.5), (10, None)])
def test_the_contrastive_start_matches_the_oracle_until_it_ends(step, tolerance):
    inputs = keras.Input((3,))
    encoder = keras.Model(inputs, [linear("mean")(inputs), inputs * 0])
    model = models.AdaGVAE(
        latent_dim=3, encoder=encoder, preprocessing=UNSCALED, contrastive_steps=10
    )
    model.ready()
    model.step.assign(step)
    batch = dict(zip(("first", "second"), pairs_of_vectors(), strict=True))
    losses = backend.active.infer(lambda halves: model(halves, training=True), batch)
    expected = 0
    if tolerance:
        codes = [
            5 * torch.tensor(model.encode(half), dtype=torch.float64) for half in batch.values()
        ]
        info_nce, dependence, _ = oracle.contrastive_terms(
            *codes, torch.ones(3).double(), tolerance
        )
        expected = 3 * (info_nce + 3 * dependence).item()
    assert losses["loss"] + losses["elbo"] == pytest.approx(expected, rel=1e-4, abs=1e-3)


def test_the_rate_warms_up_holds_and_falls_to_a_hundredth():
    shares = {0: 1 / 50, 24: 0.5, 49: 1, 600: 1, 750: 0.5, 870: 0.1, 899: 0.01, 2000: 0.01}
    found = [float(optimizers.Trapezoid(2.0, 900)(step)) for step in shares]
    assert found == pytest.approx([2 * share for share in shares.values()], rel=1e-4)
    assert float(optimizers.Trapezoid(2.0, None)(10**6)) == 2


def test_a_frames_copy_is_no_wrong_answer():
    first, second = np.random.default_rng(0).normal(0, 2, (2, 4, 30)).astype(np.float32)
    first[1], second[2] = first[0], first[3] + 0.01

    def terms(halves):
        everyone = keras.ops.concatenate(halves)
        alike = frame_noise.look_alikes(everyone, everyone, 0.3)
        return contrastive.info_nce_and_dependence(*halves, keras.ops.ones(30), 1.5, alike)

    halves = (torch.tensor(half, dtype=torch.float64) for half in (first, second))
    expected = oracle.contrastive_terms(*halves, torch.ones(30).double(), 1.5, [{0, 1}, {3, 6}])
    found = backend.active.infer(terms, [first, second])
    np.testing.assert_allclose(found, expected[:2], rtol=1e-4)


@pytest.mark.parametrize(("noise", "strength"), [(0, 0), (1, 1)])
def test_only_noisy_frames_get_noise(noise, strength):
    rng = np.random.default_rng(0)
    images = np.repeat(small_grid()[0], 3, axis=0)
    source = datasets.load(images + noise * rng.integers(4, size=images.shape, dtype=np.uint8))
    layer = frame_noise.FrameNoise((8, 8, 3), seed=0)
    layer.adapt(source.preprocessing, datasets.batches(source).sample())
    added = backend.active.infer(
        lambda zeros: layer(zeros, training=True), np.zeros((4, 8, 8, 3), np.float32)
    )
    assert layer.strength.numpy() == strength and added.any() == bool(strength)


@pytest.mark.one_backend
def test_a_flicker_is_no_signal():
    rng = np.random.default_rng(0)
    frames = np.full((600, 8, 8, 1), 100.0) + rng.normal(0, 0.5, (600, 1, 8, 1)).cumsum(0) / 3
    places = np.repeat(rng.permutation(60) % 6, 10)
    frames[np.arange(600), places] = 250
    frames = np.rint(frames).astype(np.uint8)
    model = models.SparseContrastive(steps=300, seed=0)
    model.fit(datasets.load(frames), batch_size=32, verbose=0)
    codes = model.encode(frames)
    assert model.ignore_noise
    assert np.mean([codes[places == place].var(axis=0).sum() for place in range(6)]) < (
        0.02 * codes.var(axis=0).sum()
    )
    fires, moves = model.changed(frames[:-1], frames[1:]).counts > 0, np.diff(places) != 0
    assert fires[moves].all() and fires[~moves].mean() < 0.02


@pytest.mark.parametrize("shape", [(64, 64, 1), (9, 30, 3)])
def test_the_spectrum_is_numpys_and_ignores_position(shape):
    images = np.random.default_rng(0).random((2, *shape), np.float32)
    down = min(10, shape[0] // 2)
    amplitudes = np.abs(np.fft.fft2(images.mean(axis=-1), norm="forward"))
    kept = amplitudes[:, np.arange(-down, down + 1), :11].transpose(0, 2, 1).reshape(2, -1)
    for moved in (images, np.roll(images, (3, 7), (1, 2))):
        np.testing.assert_allclose(
            backend.active.infer(AmplitudeSpectrum(), moved), np.log1p(1000 * kept), atol=2e-3
        )


def test_edges_outline_a_square_in_any_colour():
    images = np.zeros((2, 6, 6, 3), np.float32)
    images[0, 2:4, 2:4], images[1, 2:4, 2:4] = (1, 0, 0), (0, 0, 1)
    corner, side = np.tanh(4 / 3), np.tanh(8 / 3)
    outline = np.pad([[corner, side, corner], [side, 0, side], [corner, side, corner]], 1)
    np.testing.assert_allclose(
        backend.active.infer(EdgeStrength(), images)[..., 0], [outline] * 2, atol=1e-6
    )


def test_muon_orthogonalises_convolution_kernels_and_leaves_biases_to_adam():
    kernel, bias = (keras.Variable(np.zeros(shape, "f4")) for shape in ((3, 3, 8, 32), (32,)))
    rng = np.random.default_rng(0)
    gradients = [(rng.normal(size=v.shape) * np.arange(1, 33)).astype("f4") for v in (kernel, bias)]
    optimizer = optimizers.muon(5.0, None)
    optimizer.apply(list(map(keras.ops.convert_to_tensor, gradients)), [kernel, bias])
    # The first step of the warm-up has 1/50 of the rate: 1 for Muon and 0.1 for Adam.
    singular_values = np.linalg.svd(kernel.numpy().reshape(-1, 32), compute_uv=False)
    assert 0.6 < singular_values.min() < singular_values.max() < 1.3
    np.testing.assert_allclose(bias.numpy(), -0.1 * np.sign(gradients[1]), rtol=1e-3)


@pytest.mark.one_backend
def test_factors_are_found_and_spare_codes_switch_off():
    source = factor_source(6, 6, 6)
    mixing = np.random.default_rng(0).normal(size=(3, 12))
    rows = np.arange(len(source))
    vectors, factors = np.tanh((source.factors(rows) - 2.5) @ mixing / 4), source.factors(rows)
    source = datasets.load(vectors, factors)
    model = models.SparseContrastive(latent_dim=8, steps=1200, seed=0)
    model.fit(datasets.pairs(source), steps_per_epoch=1200, verbose=0)
    assert kerasgroup.evaluate(model.encode, source, "dci")["dci"]["score"] > 0.95
    active = model.active_latents(vectors)
    assert 3 <= len(active) < 8
    assert not np.delete(model.encode(vectors), active, axis=1).any()
    moved = source.grid.rows((factors + np.array([1, 0, 0])) % 6)
    one, every = model.changed(vectors, vectors[moved]), model.changed(vectors, vectors[::-1])
    assert 1 <= np.median(one.counts) < np.median(every.counts) == len(active)


@pytest.mark.one_backend
def test_the_decoder_never_moves_the_encoder():
    images, _ = small_grid()
    trained = []
    for seed in (1, 2):
        decoder = networks.decoder((8, 8, 3), 10, "paper", seed)
        model = models.SparseContrastive(decoder=decoder, seed=0)
        model.compile(run_eagerly=True)
        model.fit((images, images[::-1]), batch_size=59, shuffle=False, verbose=0)
        trained.append(model.encoder.get_weights())
    np.testing.assert_equal(*trained)


@pytest.mark.one_backend
def test_theorem_one():
    example = runpy.run_path(str(TESTS.parent / "examples" / "identifiability.py"))
    paired, *unpaired = example["run"](epochs=2, seed=0).values()
    assert paired.min() > 0.97
    assert all(matched.mean() < 0.85 for matched in unpaired)


def test_a_change_can_be_judged_by_each_codes_usual_one():
    rng = np.random.default_rng(0)
    first = rng.normal(size=(512, 4)).astype(np.float32)
    second = first + 0.02 * (rng.integers(4, size=(512, 1)) == np.arange(4))
    model = models.SparseContrastive(relative_changes=True, latent_dim=4, steps=8, seed=0)
    model.fit((first, second), verbose=0)
    assert (model.mean_square_change.numpy() < 1).all()
    # Usual changes of 2, 0.2 and 20 give thresholds of 1, 0.1 and, at most, 1.5.
    model.mean_square_change.assign([4, 0.04, 400, 400])
    moves = {"mean": np.float32([[1.1, 0.11, 1.6, 1.4], [0.9, 0.09, -9, 0]])}
    found = backend.active.infer(lambda own: model.changed_mask(own, {"mean": 0}), moves)
    assert found.astype(int).tolist() == [[1, 1, 1, 0], [0, 0, 1, 0]]


def test_a_subclasss_own_last_step_runs_on_any_data():
    class Own(models.SparseContrastive):
        def finish(self, sample):
            super().finish(sample)
            self.sampled = len(sample["first"])

    (model := Own(steps=1)).fit(pairs_of_vectors(), verbose=0)
    assert model.sampled == 8
