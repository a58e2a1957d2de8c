import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import full_grid, real_data, small_grid

from kerasgroup import datasets
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing


@pytest.mark.parametrize(
    ("name", "count", "digest"),
    [("rooms", 480_000, "ea220f86baae465c"), ("sprites", 737_280, "f0f3e7bcd782b685")],
)
def test_built_in_pixels_are_pinned(name, count, digest):
    source = datasets.load(name)
    assert len(source) == count
    # A prime stride reaches every value of every factor, and each layout of the rooms.
    images = source.observations(np.arange(0, count, 211))
    assert hashlib.sha256(images.tobytes()).hexdigest()[:16] == digest


def test_sprites_reproduces_genuine_dsprites():
    genuine = datasets.load(real_data("dsprites/dsprites_subgrid.npz"))
    rows = np.arange(len(genuine))
    drawn = datasets.load("sprites").render(genuine.factors(rows) * [1, 1, 4, 2, 2])
    wrong = (drawn != genuine.observations(rows)).sum(axis=(1, 2, 3))
    assert np.mean(wrong == 0) >= 0.85
    assert wrong.mean() <= 0.3


def test_every_factor_of_rooms_shows_even_when_all_hues_agree():
    factors = full_grid(1, 1, 1, 8, 4, 15)
    images = datasets.load("rooms").render(factors)
    assert len({image.tobytes() for image in images}) == len(factors)


@given(st.lists(st.integers(2, 4), min_size=1, max_size=4), st.integers(0, 99))
def test_a_grid_in_any_row_order_finds_its_rows(sizes, seed):
    factors = np.random.default_rng(seed).permutation(full_grid(*sizes))
    source = datasets.load(factors.astype(float), factors * 0.5 + 3)
    assert source.grid.sizes == tuple(sizes)
    np.testing.assert_array_equal(source.observations(source.grid.rows(factors)), factors)


def test_repeated_or_missing_rows_are_no_grid():
    images, factors = small_grid()
    assert datasets.load(images[1:], factors[1:]).grid is None
    factors[0] = factors[1]
    assert datasets.load(images, factors).grid is None


def test_constant_factors_are_dropped():
    images, factors = small_grid()
    source = datasets.load(images, np.insert(factors, 0, 7, axis=1), ["colour", "x", "y", "shade"])
    assert source.factor_names == ("x", "y", "shade")


def test_a_file_and_its_arrays_are_the_same_source(grid_file, tmp_path):
    images, factors = small_grid()
    np.savez(tmp_path / "f.npz", Images=np.asfortranarray(images), FACTORS=factors)
    sources = [datasets.load(grid_file), datasets.load(tmp_path / "f.npz")]
    assert {source.fingerprint for source in sources} == {
        datasets.load(images, factors).fingerprint
    }
    images[3, 0, 0, 0] += 1
    assert datasets.load(images, factors).fingerprint != sources[0].fingerprint


def test_damaged_files_are_named(grid_file, tmp_path):
    content = grid_file.read_bytes()
    flipped = content[:200] + bytes(byte ^ 255 for byte in content[200:210]) + content[210:]
    for damaged in (content[: len(content) // 2], flipped, b"", b"text"):
        (tmp_path / "bad.npz").write_bytes(damaged)
        with pytest.raises(UsageError, match=r"bad\.npz"):
            datasets.load(tmp_path / "bad.npz")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": np.array([{}], object)}, "pickled"),
        ({"pictures": np.zeros((2, 8, 8))}, "holds pictures"),
        ({"images": np.zeros((0, 8, 8))}, "empty"),
        ({"images": np.zeros((2, 3, 8, 8))}, "channels-first"),
        ({"images": 1e9 + np.eye(8)[None]}, "Subtract their offset"),
        ({"images": np.full((2, 8, 8), np.nan)}, "NaN"),
        ({"images": np.zeros((2, 8, 8)), "factors": np.eye(3)}, "a row an observation"),
        ({"images": np.zeros((2, 8, 8)), "factors": np.eye(2), "factor_names": ["a"]}, "2 names"),
    ],
)
def test_bad_contents_are_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(UsageError, match=message):
        datasets.load(tmp_path / "data.npz")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(UsageError, match="rooms, sprites"):
        datasets.load("room")


def test_one_grey_pixel_anywhere_makes_images_not_binary():
    images = np.zeros((3000, 64, 64), np.uint8)
    images[0] = 255
    assert Preprocessing.from_data([images]).kind == "binary"
    images[-1, 0, 0] = 7
    assert Preprocessing.from_data([images]).kind == "image"


def test_vectors_are_standardised_and_restored():
    vectors = np.random.default_rng(0).normal([5, -2, 1], [3, 0.1, 0], (200, 3))
    preprocessing = Preprocessing.from_data([vectors])
    scaled = preprocessing.apply(vectors, np, is_integer=False)
    np.testing.assert_allclose(scaled.mean(axis=0), 0, atol=1e-5)
    np.testing.assert_allclose(scaled.std(axis=0), [1, 1, 0], atol=1e-5)
    np.testing.assert_allclose(preprocessing.restore(scaled), vectors, atol=1e-5)
