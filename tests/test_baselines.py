"""The baselines and SlowVAE against the oracle. Run on every backend."""

import keras
import numpy as np
import oracle
import pytest
import torch
from keras import ops
from test_objective import weights_in_oracle_order

from kerasgroup import backend, models
from kerasgroup.errors import MAX_SEED
from kerasgroup.losses import penalties
from kerasgroup.preprocessing import Preprocessing

SETTINGS = {
    "beta_vae": {"beta": 3.0},
    "annealed_vae": {"capacity": 50.0, "gamma": 7.0, "annealing_steps": 8},
    "beta_tcvae": {"beta": 6.0},
    "dip_vae_i": {"lambda_od": 2.0},
    "dip_vae_ii": {"lambda_od": 20.0},
    "factor_vae": {"gamma": 30.0, "discriminator_units": 12},
    "slow_vae": {},
}


@pytest.mark.parametrize("method", SETTINGS)
def test_losses_and_gradients_match_the_oracle(method, monkeypatch):
    monkeypatch.setattr(
        models.FactorVAE, "discriminator_optimizer", lambda _: keras.optimizers.SGD(1.0)
    )
    rng = np.random.default_rng(0)
    # Dark, since with mid-grey the last bias's gradient cancels down to its rounding error.
    halves = rng.integers(160, size=(2, 6, 16, 16, 2), dtype=np.uint8)
    scaling = Preprocessing((16, 16, 2))
    model = models.create(method, latent_dim=5, seed=1, preprocessing=scaling, **SETTINGS[method])
    model.compile(keras.optimizers.SGD(1.0))
    model.ready()
    model.step.assign(2)
    judges = [model.discriminator] if method == "factor_vae" else []
    for network in (model.encoder, model.decoder, *judges):
        network.set_weights([w + rng.normal(0, 0.04, w.shape) for w in network.get_weights()])

    def weights():
        return [*weights_in_oracle_order(model), *(judge.get_weights() for judge in judges)]

    before, replay = weights(), keras.random.SeedGenerator(1)
    noises = [
        ops.convert_to_numpy(keras.random.normal((6, 5), seed=backend.active.next_seed(replay)))
        for _ in range(2)
    ]
    keys = keras.random.uniform(
        (6, 5), seed=backend.active.next_seed(keras.random.SeedGenerator(MAX_SEED - 1))
    )
    order = ops.convert_to_numpy(keys).argsort(axis=0)
    losses, gradients = oracle.baseline(method, before, halves, noises, order, **SETTINGS[method])

    history = model.fit(tuple(halves), batch_size=6, shuffle=False, verbose=0).history
    assert {name: history[name][0] for name in losses} == pytest.approx(losses, rel=2e-5)
    flat = ([weight for network in each for weight in network] for each in (before, weights()))
    for old, new, gradient in zip(*flat, gradients, strict=True):
        assert np.linalg.norm(old - new - gradient) < 1e-4 * np.linalg.norm(gradient) + 1e-7


def test_slow_vaes_closed_form_is_the_expectation_under_sampling():
    draws = torch.distributions.Normal(0.7, 0.5).icdf(torch.linspace(1e-6, 1 - 1e-6, 200_000))
    expected = -torch.distributions.Laplace(0.0, 1 / 6).log_prob(draws).mean().item()
    found = penalties.laplace_cross_entropy((ops.array(0.7), ops.log(ops.array(0.25))), 6.0)
    assert float(found) == pytest.approx(expected, rel=1e-3)


def test_a_baseline_takes_bare_observations_and_ignores_partners():
    first, second = np.random.default_rng(0).normal(size=(2, 20, 3))
    trained = [models.BetaVAE(seed=0) for _ in range(3)]
    for model, data in zip(trained, (first, {"image": first}, (first, second)), strict=True):
        model.fit(data, shuffle=False, verbose=0)
        np.testing.assert_array_equal(model.encode(first), trained[0].encode(first))
