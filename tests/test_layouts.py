"""Arrays whose axes or names could mean two things."""

import h5py
import keras
import numpy as np
import pytest
from support import INPUTS, SPOT, everything, full_grid, seen, served

from kerasgroup import datasets, models, workflows
from kerasgroup.errors import UsageError

pytestmark = pytest.mark.usefixtures("undrawn")
TRIALS = [
    np.random.default_rng(n).normal(size=(n, 5)) for n in (9, 30, 12, 7, 7, 8, 9, 6, 5, 11, 4)
]


def test_trials_of_vectors_are_clips():
    source = datasets.load(INPUTS / "trials.npz")
    assert np.bincount(source.clips).tolist() == [30] * 20
    expected = np.load(INPUTS / "trials.npz")["vectors"].reshape(600, 12)
    np.testing.assert_array_equal(everything(source), expected)


def test_unequal_trials_are_clips_in_any_container(tmp_path):
    numbered = {f"trial_{number}": trial for number, trial in enumerate(TRIALS)}
    np.savez(tmp_path / "numbered.npz", **numbered)
    np.savez(tmp_path / "unnamed.npz", *TRIALS)
    for name, group in {"named": "vectors/", "other": "Session A/", "root": ""}.items():
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file.update({group + key: trial for key, trial in numbered.items()})
    as_lists = [trial.tolist() for trial in TRIALS]
    for data in (TRIALS, as_lists, {"vectors": TRIALS}, *tmp_path.iterdir()):
        source = datasets.load(data)
        assert np.bincount(source.clips).tolist() == list(map(len, TRIALS))
        np.testing.assert_allclose(everything(source), np.concatenate(TRIALS), rtol=1e-6)


def test_factors_may_come_by_trial_or_by_frame():
    trials, of_trials = np.ones((4, 3, 5)), np.array([[0.5], [1.5], [2.5], [3.5]])
    expected = of_trials.repeat(3, axis=0)
    for factors in (
        of_trials,
        expected,
        expected.reshape(4, 3, 1),
        list(expected.reshape(4, 3, 1)),
    ):
        source = datasets.load({"vectors": trials, "factors": factors})
        np.testing.assert_array_equal(source.factors(np.arange(12)), expected)
        assert np.bincount(source.clips).tolist() == [3] * 4


@pytest.mark.parametrize(
    ("data", "readings"),
    [
        (INPUTS / "grey_clips.npy", "4 clips of 6 grey frames, or 4 images of 32 channels"),
        ({"frames": SPOT.reshape(6, 4, 32, 32)}, "channels-first, or like clips"),
        ({"frames": SPOT.reshape(12, 2, 32, 32)}, "pairs, or have two channels first"),
        ({"frames": SPOT.reshape(2, 3, 4, 32, 32)}, "channels-first"),
        ((SPOT.reshape(12, 2, 32, 32),) * 2, "channels-first"),
        (np.random.default_rng(0).normal(size=(20, 30, 12)), "grey images, or as many trials"),
        (SPOT[:3].transpose(1, 2, 0), "grey images, or as many trials"),
        (INPUTS / "unknown_key.npz", "clip_ids.*frames.*clips"),
        ({"images": SPOT, "Trial": np.arange(24)}, "trial.*clips"),
        ({"images": SPOT, "frames": SPOT}, "one array named"),
        ((np.ones((5, 32, 12)),) * 2, "grey image or a batch of vectors"),
        ({"first": SPOT, "second": SPOT, "factors": np.eye(24)}, r"\(24, 2, factors\)"),
    ],
    ids=range(12),
)
def test_what_has_two_readings_is_refused_with_both(data, readings):
    with pytest.raises(UsageError, match=readings):
        datasets.load(data)


def test_the_ways_out_of_a_refusal_work():
    clips = np.load(INPUTS / "grey_clips.npy")
    assert np.bincount(datasets.load(clips[..., None]).clips).tolist() == [6] * 4
    assert datasets.load({"images": clips, "clips": np.zeros(4)}).preprocessing.shape == (6, 32, 32)
    assert datasets.load({"images": SPOT, "fps": 30}).notes == ["Not used: fps."]


def test_the_factors_of_pairs_are_kept_for_scoring():
    arrays = dict(np.load(INPUTS / "pairs_with_factors.npz"))
    for data in (arrays, arrays | {"factors": arrays["factors"].reshape(100, 2, 3)}):
        source = datasets.load(data)
        assert source.pairing == "listed"
        np.testing.assert_array_equal(source.factors(np.arange(200)), arrays["factors"])


def test_names_of_factors_may_be_utf_8_bytes():
    names = np.array(["größe".encode(), b"x"])
    assert datasets.load(SPOT, full_grid(4, 6), names).factor_names == ("größe", "x")


def test_coordinates_far_from_zero_keep_their_changes(tmp_path):
    vectors = np.load(INPUTS / "northings.npz")["vectors"]
    standardised = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    np.testing.assert_allclose(
        seen(datasets.load(INPUTS / "northings.npz")), standardised, atol=1e-5
    )
    run = workflows.train(INPUTS / "northings.npz", tmp_path, steps=2)
    model = workflows.load_model(run)
    expected = keras.ops.convert_to_numpy(model.encoder(standardised.astype(np.float32))["mean"])
    for codes in (workflows.encode(run), model.encode(vectors), served(run, vectors=vectors)):
        np.testing.assert_allclose(codes, expected, atol=1e-4)
    assert len(np.unique(model.decode(expected)[:, 1])) > 100


@pytest.mark.parametrize("on_device", [False, True])
def test_fit_does_not_depend_on_an_offset(on_device):
    vectors, losses = np.load(INPUTS / "northings.npz")["vectors"], []
    for data in (vectors, vectors - vectors[0]):
        model, source = models.AdaGVAE(seed=0), datasets.load(data)
        options = (
            {"steps_per_epoch": 2, "data_on_device": True} if on_device else {"shuffle": False}
        )
        pairs = source if on_device else (data[:-1], data[1:])
        losses.append(model.fit(pairs, verbose=0, **options).history["loss"])
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


@pytest.mark.usefixtures("unpublished")
def test_encode_saves_the_users_own_values_of_factors(tmp_path):
    factors = np.array([15, 22.5, 90, 100])[full_grid(4, 3, 2)]
    data = {"images": SPOT, "factors": factors}
    run = workflows.train(data, tmp_path / "run", steps=1, image_size=8)
    workflows.encode(run, data, tmp_path / "codes.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "codes.npz")["factors"], factors)
    workflows.encode(run, INPUTS / "tables" / "clean.csv", tmp_path / "codes.npz")
    assert np.load(tmp_path / "codes.npz")["factor_labels"][3].tolist() == ["cube", "blue"]
