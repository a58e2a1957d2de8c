import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import factor_source, small_source

from kerasgroup import datasets
from kerasgroup.datasets.pairing import samplers
from kerasgroup.errors import UsageError


class HugeGrid(datasets.sources.RenderedSource):
    """So many values that a redrawn factor practically always moves."""

    name, grid, render = "huge", datasets.FactorGrid((5000,) * 5), None


def draw(source, **options):
    options = {"k": 1, "sampler": "paper", "batch_size": 40_000, "seed": 0} | options
    rows = samplers.create(source, **options)(0)
    return source.factors(rows.first) != source.factors(rows.second), rows.changed_index


@pytest.mark.parametrize(
    ("k", "sampler", "shares"),
    [
        (1, "reference", [1, 0, 0, 0]),
        (3, "paper", [0, 0, 1, 0]),
        (3, "reference", [0.5, 0, 0.5, 0]),
        ("random", "paper", [0.25] * 4),
        ("random", "reference", [5 / 8, 1 / 8, 1 / 8, 1 / 8]),
    ],
)
def test_how_many_factors_are_redrawn(k, sampler, shares):
    moved, label = draw(HugeGrid(), k=k, sampler=sampler)
    counts = np.bincount(moved.sum(axis=1), minlength=6) / len(moved)
    np.testing.assert_allclose(counts, [0, *shares, 0], atol=0.01)
    assert moved[np.arange(len(label)), label].mean() > 0.999
    np.testing.assert_allclose(np.bincount(label) / len(label), 0.2, atol=0.01)


@pytest.mark.parametrize(("name", "identical"), [("sprites", 0.1175), ("rooms", 0.1236)])
def test_a_redrawn_factor_may_keep_its_value(name, identical):
    moved, _ = draw(datasets.load(name))
    assert np.mean(~moved.any(axis=1)) == pytest.approx(identical, abs=0.005)


@given(st.integers(0, 2**31 - 1), st.integers(0, 5))
def test_a_stream_can_start_at_any_step(seed, step):
    source = factor_source(7, 8, 9)
    whole = list(itertools.islice(datasets.batches(source, seed=seed), step + 2))
    late = next(datasets.batches(source, seed=seed, start_step=step))
    np.testing.assert_equal(late, whole[step])
    assert not np.array_equal(late["first"], whole[step + 1]["first"])


def test_tf_data_streams_the_same_batches():
    options = {"k": 2, "batch_size": 5, "seed": 3, "start_step": 11}
    streamed = datasets.pairs(small_source(), **options).take(4).as_numpy_iterator()
    expected = itertools.islice(datasets.batches(small_source(), **options), 4)
    np.testing.assert_equal(list(streamed), list(expected))


@pytest.mark.parametrize("k", [0, 3, -1, 1.5, True, "rnd"])
def test_k_must_leave_a_factor_shared(k):
    with pytest.raises(UsageError, match="from 1 to 2"):
        datasets.batches(small_source(), k=k)


def test_a_stream_runs_without_the_tuner_that_would_stall_its_freeing():
    assert datasets.pairs(small_source()).options().autotune.enabled is False
