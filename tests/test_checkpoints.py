"""Checkpoints hold variables by name."""

import keras
import numpy as np
import pytest
from support import small_source

from kerasgroup import models
from kerasgroup.errors import UsageError
from kerasgroup.training import checkpoints

SCALING = small_source().preprocessing


def saved(model, folder):
    model.compile()
    checkpoints.save(model, folder)
    (path,) = folder.iterdir()
    return path, dict(np.load(path))


@pytest.mark.parametrize(
    "method", ["ada_gvae", "factor_vae", "sparse_contrastive", "sparse_motion"]
)
def test_names_are_the_same_for_every_model_and_order_does_not_count(method, tmp_path):
    small = {"discriminator_units": 4} if method == "factor_vae" else {}
    first, second = (models.create(method, seed=n, preprocessing=SCALING, **small) for n in (0, 1))
    path, arrays = saved(first, tmp_path / "first")
    assert list(saved(second, tmp_path / "second")[1]) == list(arrays)
    np.savez(path, **dict(reversed(arrays.items())))
    checkpoints.restore(second, path.parent)
    np.testing.assert_equal(checkpoints.values(second), checkpoints.values(first))


def test_names_say_what_a_variable_is(tmp_path):
    model = models.AdaGVAE(seed=7, preprocessing=SCALING)
    arrays = saved(model, tmp_path)[1]
    kernel = model.encoder.get_layer("mean_head").kernel.numpy()
    np.testing.assert_array_equal(arrays["encoder/mean_head/kernel"], kernel)
    assert arrays["optimizer of loss/encoder/mean_head/kernel/momentum"].shape == kernel.shape
    assert arrays["sampling/seed_generator/state"].tolist() == [7, 0]


def test_variables_may_be_made_in_another_order_but_not_go_missing(tmp_path):
    class Own(models.AdaGVAE):
        def __init__(self, names):
            super().__init__(preprocessing=SCALING)
            for name in names:
                setattr(self, name, self.add_weight((), keras.initializers.RandomNormal()))
            self.compile()

    checkpoints.save(first := Own(["a", "b"]), tmp_path)
    checkpoints.restore(second := Own(["b", "a"]), tmp_path)
    assert (second.a.numpy(), second.b.numpy()) == (first.a.numpy(), first.b.numpy())
    with pytest.raises(UsageError, match="only one of it and the model has b, c"):
        checkpoints.restore(Own(["a", "c"]), tmp_path)
