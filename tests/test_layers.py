import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops

from kerasgroup import backend
from kerasgroup.errors import UsageError
from kerasgroup.layers import AdaptiveGroupAverage, GaussianSampling, KnownGroupAverage
from kerasgroup.losses import gaussians

FIRST = (np.float32([[0, 1, -1, 0.5]]), np.float32([[0, -1, -2, 0]]))
SECOND = (np.float32([[0.1, -1, -0.5, 2.5]]), np.float32([[0, -1, -1, -0.5]]))


def call(function, *arguments):
    return backend.active.infer(lambda tensors: function(*tensors), arguments)


def test_divergences_of_the_worked_example():
    expected = [[0.005, 5.436564, 0.523725, 3.371803]]
    np.testing.assert_allclose(call(gaussians.kl, FIRST, SECOND), expected, atol=2e-6)


@pytest.mark.parametrize(
    ("averaging", "means", "variances", "kl"),
    [
        ("mean", [0.05, -0.75], [1, 0.251607], 2.933819),
        ("doubled_product", [0.05, -0.865529], [1, 0.197876], 3.120388),
        ("product", [0.05, -0.865529], [0.5, 0.098938], 3.514066),
    ],
)
def test_averages_of_the_worked_example(averaging, means, variances, kl):
    *halves, shared = call(AdaptiveGroupAverage(averaging, return_mask=True), FIRST, SECOND)
    assert shared.tolist() == [[True, False, True, False]]
    for merged, own in zip(halves, (FIRST, SECOND), strict=True):
        np.testing.assert_allclose(merged[0][shared], means, atol=2e-6)
        np.testing.assert_allclose(np.exp(merged[1][shared]), variances, atol=2e-6)
        np.testing.assert_array_equal(np.array(merged)[:, ~shared], np.array(own)[:, ~shared])
    total = sum(call(gaussians.kl_to_prior, half).sum() for half in halves)
    assert total / 2 == pytest.approx(kl, abs=3e-6)


def test_ties_are_unshared():
    assert call(gaussians.below_midpoint, np.float32([[0, 1, 2]])).tolist() == [
        [True, False, False]
    ]
    assert not call(AdaptiveGroupAverage().shared_mask, FIRST, FIRST).any()


@given(st.integers(0, 999), st.integers(1, 5))
def test_known_k_leaves_k_latents_unshared_and_symmetric_kl_ignores_order(seed, k):
    first, second = map(tuple, np.random.default_rng(seed).normal(size=(2, 2, 7, 6)).astype("f4"))
    layer = AdaptiveGroupAverage(divergence="symmetric_kl", known_k=k)
    shared = call(layer.shared_mask, first, second)
    assert (shared.sum(axis=1) == 6 - k).all()
    np.testing.assert_array_equal(shared, call(layer.shared_mask, second, first))


def test_known_average_spares_the_labelled_latent():
    first, _, shared = call(KnownGroupAverage(return_mask=True), FIRST, SECOND, np.int32([2]))
    assert shared.tolist() == [[True, True, False, True]]
    np.testing.assert_allclose(first[0], [[0.05, 0, -1, 1.5]], atol=1e-7)


def test_sampling_has_the_given_moments_and_never_repeats():
    gaussian = (np.full((20_000, 1), 3, "f4"), np.full((20_000, 1), np.log(4), "f4"))
    layer = GaussianSampling(seed=0)
    draws = call(layer, gaussian)
    assert (draws.mean(), draws.std()) == pytest.approx((3, 2), abs=0.05)
    assert not np.array_equal(draws, call(layer, gaussian))


def test_shapes_never_broadcast():
    with pytest.raises(UsageError, match="one shape"):
        call(AdaptiveGroupAverage(), FIRST, (SECOND[0], SECOND[1][:, :1]))
    with pytest.raises(UsageError, match="from 1 to 3"):
        call(AdaptiveGroupAverage(known_k=4), FIRST, SECOND)


def test_layers_work_and_save_in_a_functional_model(tmp_path):
    inputs = [keras.Input((4,)) for _ in range(4)]
    label = keras.Input((), dtype="int32")
    layer = AdaptiveGroupAverage("product", "symmetric_kl", known_k=1, return_mask=True)
    first, second, shared = layer(tuple(inputs[:2]), tuple(inputs[2:]))
    first, _ = KnownGroupAverage("doubled_product")(first, second, label)
    outputs = [*first, ops.cast(shared, "float32"), GaussianSampling(seed=5)(first)]
    model = keras.Model([*inputs, label], outputs)
    model.save(tmp_path / "model.keras")
    data = [*FIRST, *SECOND, np.int32([1])]
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_equal(loaded.predict_on_batch(data), model.predict_on_batch(data))
