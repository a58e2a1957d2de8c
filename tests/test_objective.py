"""The real training step against an independent oracle. Run on every backend."""

import keras
import numpy as np
import oracle
import pytest
from keras import ops

from kerasgroup import backend, models
from kerasgroup.preprocessing import Preprocessing


def weights_in_oracle_order(model):
    encoder = model.encoder
    heads = [encoder.get_layer(f"{name}_head") for name in ("mean", "log_variance")]
    layers = [layer for layer in encoder.layers if layer not in heads] + heads
    return [w for layer in layers for w in layer.get_weights()], model.decoder.get_weights()


@pytest.mark.parametrize(
    ("method", "preset", "averaging"),
    [
        ("ada_gvae", "paper", "mean"),
        ("ada_mlvae", "paper", "product"),
        ("ada_mlvae", "reference", "doubled_product"),
        ("gvae", "paper", "mean"),
        ("mlvae", "paper", "product"),
    ],
)
def test_losses_and_gradients_match_the_oracle(method, preset, averaging):
    rng = np.random.default_rng(0)
    first, second = rng.integers(256, size=(2, 6, 16, 16, 2), dtype=np.uint8)
    second[:2] = first[:2]
    batch = {"first": first, "second": second, "changed_index": rng.integers(5, size=6)}
    model = models.create(
        method, preset, latent_dim=5, beta=4.0, seed=1, preprocessing=Preprocessing((16, 16, 2))
    )
    model.compile(keras.optimizers.SGD(1.0))
    model.ready()
    for network in (model.encoder, model.decoder):
        network.set_weights([w + rng.normal(0, 0.04, w.shape) for w in network.get_weights()])
    encoder, decoder = weights_in_oracle_order(model)
    replay = keras.random.SeedGenerator(1)
    noises = [
        ops.convert_to_numpy(keras.random.normal((6, 5), seed=backend.active.next_seed(replay)))
        for _ in range(2)
    ]
    losses, gradients = oracle.paired_elbo(
        encoder, decoder, batch, noises, averaging=averaging, adaptive="ada" in method, beta=4.0
    )

    assert model.mean_losses(batch) == pytest.approx(losses, rel=1e-5)
    history = model.fit(batch, batch_size=6, shuffle=False, verbose=0).history
    assert {name: values[0] for name, values in history.items()} == pytest.approx(losses, rel=1e-5)
    updated = [weight for network in weights_in_oracle_order(model) for weight in network]
    for before, after, gradient in zip(encoder + decoder, updated, gradients, strict=True):
        assert np.linalg.norm(before - after - gradient) < 1e-4 * np.linalg.norm(gradient)


def test_the_gradient_is_right_where_logits_are_exactly_zero():
    # As they are on a first step, wherever all of a pixel's inputs are switched off.
    model = models.AdaGVAE(preprocessing=Preprocessing((4, 4, 1)))
    model.compile(keras.optimizers.SGD(1.0))
    model.ready()
    model.decoder.set_weights([np.zeros_like(weight) for weight in model.decoder.get_weights()])
    images = np.full((2, 4, 4, 1), 0.25, np.float32)
    model.fit((images, images), verbose=0)
    assert model.decoder.get_weights()[-1] == pytest.approx([-16 * (0.5 - 0.25)])


class TwoGroups(models.PairModel):
    """Each loss depends on both variables, and may move only its own."""

    logged = ("other", "seen_step")

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.a, self.b = (self.add_weight(shape=(), initializer="ones") for _ in range(2))
        self.other_optimizer = keras.optimizers.SGD(0.1, momentum=0.5)
        self.other_optimizer.build([self.b])
        self.other_state = list(self.other_optimizer.variables)

    def compute_losses(self, batch, training):
        step = ops.cast(self.step, "float32")
        return {
            "loss": 2 * self.a + 7 * self.b,
            "other": 5 * self.a + 3 * self.b,
            "seen_step": step,
        }

    def update_groups(self):
        return [
            models.UpdateGroup("loss", [self.a], self.optimizer),
            models.UpdateGroup("other", [self.b], self.other_optimizer),
        ]


def test_the_step_serves_several_optimisers_and_counts():
    model = TwoGroups()
    model.compile(keras.optimizers.SGD(0.1))
    vectors = np.eye(3, dtype="f4")
    history = model.fit((vectors, vectors), epochs=2, verbose=0).history
    assert history["seen_step"] == [0, 1]
    assert (model.a.numpy(), model.b.numpy()) == pytest.approx((1 - 0.4, 1 - 0.3 - 0.45))
