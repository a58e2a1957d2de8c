"""Runs that start from another's weights."""

import shutil

import numpy as np
import pytest
from support import small_grid

from kerasgroup import workflows
from kerasgroup.datasets.synthetic import glide
from kerasgroup.errors import UsageError
from kerasgroup.models import unmixing

pytestmark = pytest.mark.usefixtures("unpublished")


def log(frames, seed):
    factors = glide.gliding_factors(frames, 3, seed)
    return np.tanh((factors - 0.5) @ np.random.default_rng(0).normal(0, 2, (3, 12)))


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    return workflows.train(log(1500, 0), tmp_path_factory.mktemp("earlier"), steps=200, seed=3)


def test_latents_take_their_earlier_places_and_a_new_one_a_spare_place():
    candidates = np.random.default_rng(0).normal(size=(999, 4))
    before = np.c_[
        2 * candidates[:, 1] + 5, 0 * candidates[:, 0], candidates[:, 2] + candidates[:, 3]
    ]
    found = unmixing.Affine(-np.eye(4)[:, :3], np.ones(3))
    forward, _ = unmixing.in_places_of(before, candidates, found)
    expected = np.c_[before[:, 0], 1 - candidates[:, 0], before[:, 2]]
    np.testing.assert_allclose(forward(candidates), expected, atol=1e-6)


def test_more_data_keeps_each_latent_and_goes_on_without_the_earlier_run(earlier, tmp_path):
    copy = shutil.copytree(earlier.path, tmp_path / "earlier")
    options = {"init_from": copy, "steps": 100, "checkpoint_every": 60}
    later = workflows.train(log(1500, 1), tmp_path / "later", **options)
    before, after = (workflows.encode(run, log(500, 2)) for run in (earlier, later))
    active = before.std(axis=0) > 0
    moved = np.sqrt(np.mean((after - before) ** 2, axis=0))[active] / before.std(axis=0)[active]
    assert active.sum() >= 3 and 0 < moved.max() < 0.35
    assert later.preprocessing() == earlier.preprocessing()
    shutil.rmtree(copy)
    later.model_file.unlink()
    max(later.checkpoints.iterdir()).unlink()
    workflows.train(log(1500, 1), later, **options)
    np.testing.assert_array_equal(workflows.encode(later, log(500, 2)), after)


@pytest.mark.parametrize("method", ["ada_gvae", "sparse_contrastive"])
def test_a_first_step_starts_from_the_earlier_codes(method, tmp_path):
    images = small_grid()[0]
    first = workflows.train(images, tmp_path / "a", method=method, latent_dim=4, steps=3, seed=5)
    second = workflows.train(images[::-1], tmp_path / "b", init_from=first, steps=1)
    before, after = (workflows.encode(run, images) for run in (first, second))
    assert 0 < np.abs(after - before).max() < 0.2 * np.ptp(before)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"latent_dim": 3}, "latent_dim is 10"),
        ({"method": "ada_gvae"}, "method is sparse_motion"),
        ({"data": np.ones((200, 5))}, r"\(n, 12\)"),
        ({"init_from": "nowhere"}, "not a run folder"),
    ],
)
def test_what_the_weights_rule_out_is_refused(given, message, earlier, tmp_path):
    with pytest.raises(UsageError, match=message):
        workflows.train(
            **{"data": log(200, 1), "out": tmp_path / "new", "init_from": earlier} | given
        )
    assert not (tmp_path / "new").exists()
