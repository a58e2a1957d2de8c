"""Windows of frames, their pace, `glide`, and the scores for continuous factors."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from support import everything

import kerasgroup
from kerasgroup import datasets, metrics
from kerasgroup.datasets.pairing import pace, pair_tables
from kerasgroup.datasets.synthetic import glide
from kerasgroup.errors import UsageError


@given(st.lists(st.integers(4, 150), min_size=1, max_size=14), st.integers(1, 3))
def test_a_window_stays_in_its_clip_and_on_its_side_of_the_hold_out(lengths, gap):
    clips = np.repeat(np.arange(len(lengths)), lengths)
    source = datasets.ArraySource(np.arange(len(clips))[:, None], clips=clips)
    used = []
    for held_out in (False, True):
        table = pair_tables.of_sequence(source, gap, held_out, (1, 2, 4))
        if len(table.rows):
            windows = np.hstack([table.rows, table.later])
            assert (clips[windows] == clips[windows[:, :1]]).all()
            offsets = windows - windows[:, :1]
            assert (np.diff(offsets) >= 0).all() and (offsets <= gap * np.array([0, 1, 2, 4])).all()
            used.append(set(windows.ravel()))
    assert not any(one & other for one, other in itertools.combinations(used, 2))


def test_a_longer_window_adds_frames_to_the_same_pairs():
    source = datasets.load(np.arange(90.0)[:, None])
    pairs, windows = (next(datasets.batches(source, gap=2, window=w)) for w in ((1,), (1, 4)))
    np.testing.assert_equal({key: windows[key] for key in pairs}, pairs)
    np.testing.assert_equal(windows["third"], np.minimum(pairs["first"] + 8, 89))
    for window in ((), (2, 4), (1, 1), (1, 2.5), range(1, 9)):
        with pytest.raises(UsageError, match="window"):
            datasets.batches(source, window=window)


@pytest.mark.parametrize("noise", [0, 0.03])
def test_the_gap_follows_the_frame_rate(noise):
    def gap(slowdown):
        factors = glide.gliding_factors(3000 * slowdown, 6, 0, slowdown)
        return pace.gap_for(datasets.load(np.random.default_rng(0).normal(factors, noise)))

    assert gap(1) <= 2 and 12 <= gap(10) <= 22


def test_the_gap_fits_short_clips_and_still_data():
    factors = glide.gliding_factors(30_000, 6, 0, slowdown=50)
    assert pace.gap_for(datasets.ArraySource(factors, clips=np.arange(30_000) // 20)) <= 3
    assert pace.gap_for(datasets.load(np.zeros((2, 3)))) == 1
    assert pace.gap_for(datasets.load(np.random.default_rng(0).permutation(factors))) == 1


def test_glide_shows_its_factors_under_noise():
    source = datasets.load("glide:frames=400")
    frames, factors = everything(source).astype(float), source.factors(np.arange(400))
    assert (source.pairing, frames.shape) == ("sequence", (400, 64, 64, 3))
    corner = frames[:, 0].reshape(400, -1)
    np.testing.assert_allclose(corner.mean(axis=1), 255 * (0.1 + 0.25 * factors[:, 5]), atol=1)
    assert corner.std(axis=1).mean() == pytest.approx(3, abs=0.1)
    covered = np.abs(frames - corner.mean(axis=1)[:, None, None, None]).max(axis=-1) > 40
    x = covered.sum(axis=1) @ (np.arange(64) + 0.5) / covered.sum(axis=(1, 2))
    np.testing.assert_allclose(x, 14 + 36 * factors[:, 0], atol=0.5)
    # Stored runs name this recording, and hold no digest of it.
    pinned = [0.6884, 0.6943, 0.1789, 0.5476, 0.7909, 0.8317]
    np.testing.assert_allclose(factors[399], pinned, atol=1e-4)


def test_glide_takes_a_seed_a_length_and_a_pace():
    usual, other, slow = (
        datasets.load(f"Glide:frames=500{more}") for more in ("", ",seed=1", ",slowdown=5")
    )
    np.testing.assert_equal(everything(datasets.load(other.name)), everything(other))
    assert len({usual.fingerprint, other.fingerprint, slow.fingerprint}) == 3
    np.testing.assert_allclose(slow.factors(np.arange(0, 500, 5)), usual.factors(np.arange(100)))
    for name, message in {"glide:1": "as in glide:seed=1", "glide:frames=999999": "frames"}.items():
        with pytest.raises(UsageError, match=message):
            datasets.load(name)


@given(st.integers(0, 1000), st.integers(1, 4), st.integers(2, 4))
def test_mcc_and_r2_match_their_definitions(seed, code_count, factor_count):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(90, factor_count))
    # Rounded, so that there are ties.
    codes = np.round(factors @ rng.normal(size=(factor_count, code_count)) + rng.random((90, 1)), 1)
    table = np.zeros((4, factor_count))
    table[:code_count] = [[abs(spearmanr(c, f)[0]) for f in factors.T] for c in codes.T]
    orders = itertools.permutations(range(4), factor_count)
    best = max((table[order, range(factor_count)] for order in orders), key=sum)
    np.testing.assert_allclose(metrics.mcc(codes, factors)["per_factor"], best, atol=1e-9)
    predicted = LinearRegression().fit(codes[:60], factors[:60]).predict(codes[60:])
    found = metrics.r2(codes[:60], factors[:60], codes[60:], factors[60:])
    expected = r2_score(factors[60:], predicted, multioutput="raw_values")
    np.testing.assert_allclose(found["per_factor"], expected, atol=1e-9)
    assert found["score"] == pytest.approx(expected.mean())


def test_continuous_factors_get_mcc_and_r2_unasked(capsys):
    factors = np.random.default_rng(0).random((3000, 2))
    codes = np.c_[np.zeros(3000), -np.exp(factors[:, ::-1])]
    scores = kerasgroup.evaluate(codes[:200], factors[:200])
    assert list(scores)[:3] == ["mcc", "r2", "mig"]
    assert scores["mcc"]["matched_codes"] == [2, 1] and scores["mcc"]["score"] == pytest.approx(1)
    assert "mcc" not in kerasgroup.evaluate(codes[:60], np.round(3 * factors[:60]))
    # An area in pixels has too many values to be classes.
    factors[:, 1] = np.round(5000 * factors[:, 1])
    assert list(kerasgroup.evaluate(codes, factors)) == ["mcc", "r2"]
    assert "Left out mig: Factor 1 has" in capsys.readouterr().err
