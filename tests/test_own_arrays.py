"""Sequences, ready pairs and partial grids: how they are read, paired and held out."""

import h5py
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from support import everything, full_grid, small_grid

from kerasgroup import datasets, workflows
from kerasgroup.datasets import description, stores
from kerasgroup.datasets.pairing import samplers
from kerasgroup.errors import UsageError

IMAGES, FACTORS = small_grid()
FORMS = {
    "factors": {"images": IMAGES, "factors": FACTORS},
    "listed": {"first": IMAGES[::2], "second": IMAGES[1::2]},
    "sequence": {"frames": IMAGES, "clips": np.arange(60) // 20},
}


@pytest.mark.parametrize("pairing", FORMS)
def test_every_container_gives_the_same_source(pairing, tmp_path):
    arrays = FORMS[pairing]
    np.savez(tmp_path / "a.npz", **arrays)
    with h5py.File(tmp_path / "a.H5", "w") as file:
        for key, array in arrays.items():
            file.create_dataset(key.title(), data=array, chunks=True, compression="gzip")
    stream = tf.data.Dataset.from_tensor_slices(arrays)
    containers = [arrays, tmp_path / "a.npz", tmp_path / "a.H5", stream, stream.batch(7)]
    if pairing != "factors":
        np.save(tmp_path / "a.npy", IMAGES.reshape(-1, 2 if pairing == "listed" else 20, 8, 8, 3))
        containers.append(tmp_path / "a.npy")
    if pairing != "sequence":
        containers.append(tf.data.Dataset.from_tensor_slices(tuple(arrays.values())))
    sources = list(map(datasets.load, containers))
    assert {(s.pairing, s.fingerprint) for s in sources} == {(pairing, sources[0].fingerprint)}
    np.testing.assert_array_equal(everything(sources[0]), IMAGES)


def test_pickles_and_endless_streams_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]))
    with pytest.raises(UsageError, match="of numbers"):
        datasets.load(tmp_path / "a.npy")
    with pytest.raises(UsageError, match="never ends"):
        datasets.load(tf.data.Dataset.from_tensor_slices(IMAGES).repeat())


@pytest.mark.usefixtures("unpublished")
def test_pairs_of_vectors_train_and_are_scored_on_held_out_pairs(tmp_path):
    first = np.random.default_rng(0).normal(size=(200, 3))
    np.save(tmp_path / "pairs.npy", np.stack([first, first * [1, 1, 0]], axis=1))
    run = workflows.train(tmp_path / "pairs.npy", tmp_path / "run", steps=2)
    assert np.isfinite(workflows.evaluate(run)["selection_loss"]["score"])
    assert workflows.encode(run).shape == (400, 10)


@given(st.lists(st.integers(5, 400), min_size=1, max_size=30), st.integers(1, 4))
def test_pairs_keep_to_their_clip_and_away_from_held_out_frames(lengths, gap):
    clips = np.repeat(np.arange(len(lengths)), lengths)
    source = datasets.load({"frames": np.arange(len(clips))[:, None], "clips": clips})
    train = samplers.create(source, gap=gap).table.rows
    assert (np.diff(train) == gap).all()
    assert (clips[train[:, 0]] == clips[train[:, 1]]).all()
    if len(clips) < 100:
        return
    test = samplers.create(source, gap=gap, held_out=True).table.rows
    assert len(train) > len(test) > 0
    for frame in np.unique(test):
        near = train[(np.abs(train - frame) <= 5) & (clips[train] == clips[frame])]
        assert not near.size


@given(st.sampled_from(["apart", "chain", "tangle"]), st.integers(100, 500))
def test_held_out_pairs_share_no_image_with_training(kind, count):
    listed = {
        "apart": np.arange(2 * count).reshape(-1, 2),
        "chain": np.arange(count)[:, None] + [0, 1],
        "tangle": np.random.default_rng(count).integers(count, size=(20 * count, 2)),
    }[kind]
    source = datasets.ArraySource(np.arange(listed.max() + 1)[:, None], listed=listed)
    train, test = (samplers.create(source, held_out=held).table.rows for held in (False, True))
    assert not np.intersect1d(train, test).size
    assert len(train) > 0.7 * len(listed)


@pytest.mark.parametrize("noise", [0, 3])
def test_still_stretches_do_not_swamp_training(noise):
    frames = np.concatenate([np.repeat(IMAGES[:1], 940, axis=0), IMAGES]) * 0.8 + 20
    frames += np.random.default_rng(0).normal(0, noise, frames.shape)
    rows = samplers.create(datasets.load(frames.astype(np.uint8)), batch_size=5000)(0)
    assert 0.85 < np.mean(rows.first >= 940) < 0.95


@given(st.integers(1, 3), st.integers(0, 99))
def test_rows_of_a_partial_grid_differ_in_at_most_k_factors(k, seed):
    factors = np.random.default_rng(seed).permutation(full_grid(4, 4, 4, 4))[:150]
    batch = datasets.batches(datasets.load(factors, factors), k=k, batch_size=2000).at(seed)
    differs = batch["first"] != batch["second"]
    assert (differs.sum(axis=1).min(), differs.sum(axis=1).max()) == (1, k)
    if k == 1:
        np.testing.assert_array_equal(differs.argmax(axis=1), batch["changed_index"])


def test_too_few_partners_are_refused():
    factors = np.random.default_rng(0).normal(size=(50, 3))
    with pytest.raises(UsageError, match="Only 0 of the 50 rows"):
        datasets.batches(datasets.load(factors, factors))


def test_frames_out_of_order_draw_a_warning():
    def warnings(frames):
        source = datasets.load(frames)
        return description.warnings(source, samplers.create(source))

    assert not warnings(IMAGES)
    assert "in order" in warnings(np.random.default_rng(0).permutation(np.tile(IMAGES.T, 9).T))[0]


def test_rows_of_a_large_mapped_file_are_the_right_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "_LARGE_FILE", 0)
    images = np.random.default_rng(0).integers(256, size=(9, 41, 43, 3), dtype=np.uint8)
    np.save(tmp_path / "a.npy", images)
    rows = np.array([8, 0, 3, 3, -1])
    np.testing.assert_array_equal(
        datasets.load(tmp_path / "a.npy").observations(rows), images[rows]
    )


def test_a_file_of_another_kind_is_told_the_known_ones(tmp_path):
    (tmp_path / "model.pkl").write_text("anything")
    with pytest.raises(UsageError, match=r"no kind that is read.*\.npz.*\.csv.*\.mp4"):
        datasets.load(tmp_path / "model.pkl")
