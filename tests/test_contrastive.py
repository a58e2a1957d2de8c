"""SparseContrastive and its parts. Those not named slow run on every backend."""

import itertools
import runpy

import keras
import numpy as np
import pytest
from scipy.special import logsumexp
from support import TESTS, factor_source, small_grid

import kerasgroup
from kerasgroup import datasets, models, networks, optimizers
from kerasgroup.inference import infer
from kerasgroup.layers import AmplitudeSpectrum, EdgeStrength
from kerasgroup.models import contrast, frame_noise
from kerasgroup.preprocessing import Preprocessing


def oracle(first, second, weights, tolerance, is_pruning, alike=()):
    """The objective in float64, one comparison at a time."""
    codes, pairs, latents = np.concatenate([first, second]), len(first), first.shape[1]

    def agree(a, b):
        return np.log1p(np.exp(tolerance - np.abs(codes[a] - codes[b])))

    def correlations(samples, floor):
        covariance = np.cov(np.transpose(samples), bias=True)
        scales = np.sqrt(np.diag(covariance) + floor)
        return covariance / np.outer(scales, scales)

    weights = weights if is_pruning else np.ones(latents)
    rows = range(2 * pairs)
    contrastive = np.mean(
        [
            logsumexp([weights @ agree(a, b) for b in rows if b != a and {a, b} not in alike])
            - weights @ agree(a, (a + pairs) % (2 * pairs))
            for a in rows
        ]
    )
    unrelated = [(a, b) for a in rows for b in rows if (a - b) % pairs and {a, b} not in alike]
    apart = correlations([agree(a, b) for a, b in unrelated], 1e-3)
    within = correlations([agree(a, a + pairs) for a in range(pairs)], 1e-6)
    penalty = is_pruning * 0.5 * 0.01 * weights.sum()
    for i, j in itertools.combinations(range(latents), 2):
        penalty += (not is_pruning) * 2 * apart[i, j] ** 2
        penalty += is_pruning * 0.5 * max(within[i, j], 0) ** 4 * weights[i] * weights[j]
    return contrastive, penalty


@pytest.mark.parametrize("step", [0, 90])
def test_the_objective_matches_the_oracle(step):
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 2, (2, 8, 3)).astype(np.float32)
    second[:3] = first[:3]
    unscaled = Preprocessing((3,), "vector", (0,) * 3, (1,) * 3)
    model = models.SparseContrastive(
        latent_dim=3,
        encoder=keras.Sequential([keras.Input((3,)), keras.layers.Identity()]),
        preprocessing=unscaled,
        independence=2.0,
        pruning=0.5,
        steps=100,
    )
    model.ready()
    model.step.assign(step)
    weights = np.array([1.5, 0.5, 1.0])
    model.encoder.set_weights([np.log(weights) / 5])
    logs = model.fit((first, second), shuffle=False, verbose=0).history
    tolerance = contrast.TOLERANCE if step else contrast.FIRST_TOLERANCE
    contrastive, penalty = oracle(first, second, weights, tolerance, is_pruning=step > 0)
    assert logs["contrastive_loss"][0] == pytest.approx(contrastive, rel=1e-5)
    rest = logs["loss"][0] - logs["reconstruction_loss"][0] / 3
    assert rest == pytest.approx(contrastive + penalty, rel=1e-4)


def test_a_frames_copy_is_no_wrong_answer():
    first, second = np.random.default_rng(0).normal(0, 2, (2, 4, 30)).astype(np.float32)
    first[1], second[2] = first[0], first[3] + 0.01

    def terms(halves):
        everyone = keras.ops.concatenate(halves)
        alike = frame_noise.look_alikes(everyone, everyone, 0.3)
        return contrast.partner_terms(*halves, keras.ops.ones(30), 1.5, alike)

    contrastive, dependence = infer(terms, [first, second])
    expected = oracle(first, second, None, 1.5, is_pruning=False, alike=[{0, 1}, {3, 6}])
    assert (contrastive, 2 * dependence) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("noise", "strength"), [(0, 0), (1, 1)])
def test_only_noisy_frames_get_noise(noise, strength):
    rng = np.random.default_rng(0)
    images = np.repeat(small_grid()[0], 3, axis=0)
    source = datasets.load(images + noise * rng.integers(4, size=images.shape, dtype=np.uint8))
    layer = frame_noise.FrameNoise((8, 8, 3), seed=0)
    layer.adapt(source.preprocessing, datasets.batches(source).sample())
    added = infer(lambda zeros: layer(zeros, training=True), np.zeros((4, 8, 8, 3), np.float32))
    assert layer.strength.numpy() == strength and added.any() == bool(strength)


def test_slow_a_flicker_is_no_signal():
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
            infer(AmplitudeSpectrum(), moved), np.log1p(1000 * kept), atol=2e-3
        )


def test_edges_outline_a_square_in_any_colour():
    images = np.zeros((2, 6, 6, 3), np.float32)
    images[0, 2:4, 2:4], images[1, 2:4, 2:4] = (1, 0, 0), (0, 0, 1)
    corner, side = np.tanh(4 / 3), np.tanh(8 / 3)
    outline = np.pad([[corner, side, corner], [side, 0, side], [corner, side, corner]], 1)
    np.testing.assert_allclose(infer(EdgeStrength(), images)[..., 0], [outline] * 2, atol=1e-6)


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


def test_slow_factors_are_found_and_spare_codes_switch_off():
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


def test_slow_the_decoder_never_moves_the_encoder():
    images, _ = small_grid()
    trained = []
    for seed in (1, 2):
        decoder = networks.decoder((8, 8, 3), 10, "paper", seed)
        model = models.SparseContrastive(decoder=decoder, seed=0)
        model.fit((images, images[::-1]), batch_size=59, shuffle=False, verbose=0)
        trained.append(model.encoder.get_weights())
    np.testing.assert_equal(*trained)


def test_slow_theorem_one():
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
    moves = np.abs(model.encode(first) - model.encode(second))
    model.mean_square_change.assign((moves**2).mean(axis=0))
    expected = moves > np.sqrt((moves**2).mean(axis=0)) / 2
    assert expected.any() and np.mean(model.changed(first, second).mask == expected) > 0.999
