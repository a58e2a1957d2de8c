"""Runs on sequences: the default method, resuming, serving, sweeps, and each verdict."""

import json

import numpy as np
import pytest
import tensorflow as tf
from scipy.ndimage import gaussian_filter1d
from scipy.stats import ortho_group
from support import everything, sensor_log

from kerasgroup import datasets, metrics, workflows
from kerasgroup.datasets.synthetic import glide
from kerasgroup.evaluation import held_out
from kerasgroup.metrics import linear_baselines
from kerasgroup.report import run_figures
from kerasgroup.training import loop
from kerasgroup.workflows import training


def test_sparsity_runs_from_a_random_turn_to_one_at_a_time():
    rng = np.random.default_rng(0)
    single = np.eye(5)[rng.integers(5, size=4000)] * rng.normal(size=(4000, 1))
    turned = np.einsum("nij,nj->ni", ortho_group.rvs(5, 4000, random_state=0), single)
    assert held_out.sparsity(single) == pytest.approx(1)
    assert held_out.sparsity(turned) == pytest.approx(0, abs=0.02)


def test_pca_finds_the_widest_wave_and_sfa_the_slowest():
    waves = np.sin(np.outer(np.arange(2000), [0.01, 0.3, 0.11])) * [1, 9, 3]
    rows = waves @ ortho_group.rvs(4, random_state=0)[:3]
    widest = linear_baselines.pca(rows, 3)(rows)
    slowest = linear_baselines.sfa(rows[:-1], rows[1:], 3)(rows)
    for codes, order in ((widest, [2, 0, 1]), (slowest, [0, 2, 1])):
        found = metrics.mcc(codes, waves)
        assert found["matched_codes"] == order and found["score"] > 0.99


def test_a_good_run_says_so_everywhere(command, tmp_path):
    source, factors = sensor_log(6000)
    np.save("log.npy", everything(source))
    trained = command("train", "--data=log.npy", "--out=own").splitlines()
    assert trained[-2].startswith("Verdict: good.") and trained[-1].startswith("Next: ")
    assert metrics.mcc(workflows.encode("own"), factors)["score"] > 0.97
    (tmp_path / "own" / "verdict.json").unlink()
    assert command("evaluate", "--run=own").splitlines()[-6:] == trained[-6:]
    page = (tmp_path / "own" / "report.html").read_text()
    assert page.index("Verdict: good") < page.index("Linear slow features") < page.index("Scores")
    assert "Verdict" not in command("evaluate", "--run=run", "--metrics=mig")


def drowned():
    """Among many channels of drift, a network can tell each moment of training by heart."""
    rng = np.random.default_rng(0)
    return gaussian_filter1d(rng.normal(size=(1500, 100)), 4, axis=0)


def all_at_once():
    rng = np.random.default_rng(0)
    return gaussian_filter1d(rng.normal(size=(6000, 4)), 8, axis=0) @ rng.normal(size=(4, 12))


def one_cause():
    """Every channel follows one factor in proportion, so PCA is all that it takes."""
    return glide.gliding_factors(6000, 1, 0) * np.arange(1, 7)


@pytest.mark.parametrize(
    ("make", "verdict", "step"),
    [
        (lambda: everything(sensor_log(300)[0]), "too little data", "Record for longer"),
        (lambda: np.ones((200, 3)), "too little data", "Record for longer"),
        (lambda: np.random.default_rng(0).permutation(all_at_once()), "not sparse", "in order"),
        (all_at_once, "not sparse", "one thing changes at a time"),
        (drowned, "memorised", "each movement recurs"),
        (one_cause, "no better than linear", "Use PCA"),
    ],
)
def test_a_run_that_is_made_to_fail_gets_its_verdict(make, verdict, step, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "export", lambda run: None)
    monkeypatch.setattr(run_figures, "_draw", lambda *_: None)
    is_of_the_data = verdict == "too little data" or step == "in order"
    found = workflows.train(make(), tmp_path, **{"steps": 2} if is_of_the_data else {}).verdict()
    assert found["verdict"] == verdict and step in found["next_step"], found


@pytest.mark.usefixtures("undrawn")
def test_a_stopped_run_resumes_exactly_and_is_served_with_its_last_step(tmp_path, monkeypatch):
    data, options = "glide:frames=120", {"steps": 10, "batch_size": 8, "checkpoint_every": 5}
    whole = workflows.train(data, tmp_path / "whole", **options)
    save = loop._Recorder.save

    def save_and_stop(self, step):
        save(self, step)
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "_publish", lambda *_: None)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop._Recorder, "save", save_and_stop)
        workflows.train(data, tmp_path / "parts", **options)
    parts = workflows.train(data, tmp_path / "parts", **options)
    model = workflows.load_model(whole)
    np.testing.assert_equal(workflows.load_model(parts).get_weights(), model.get_weights())

    frames = everything(datasets.load(data))
    served = tf.saved_model.load(str(whole.saved_models / "1"))
    codes = served.signatures["serving_default"](images=frames)["mean"]
    np.testing.assert_allclose(codes, model.encode(frames), atol=1e-3)
    assert np.std(codes[:, 0]) == pytest.approx(1, abs=0.2)
    drawn = served.signatures["decode"](codes=codes)["images"]
    np.testing.assert_allclose(drawn, model.decode(codes), atol=1e-3)
    changed = served.signatures["compare"](first=frames[:-1], second=frames[1:])["changed"].numpy()
    assert 0.05 < changed.mean() < 0.95
    assert np.mean(changed == model.changed(frames[:-1], frames[1:]).mask) > 0.99


def test_a_sweep_scores_the_finished_models(tmp_path):
    source, factors = sensor_log(600)
    np.savez(data := tmp_path / "log.npz", frames=everything(source), factors=factors)
    options = {"steps": 20, "seeds": 2, "together": 2, "workers": 1, "metrics": "mcc"}
    rows = workflows.sweep(tmp_path / "sweep", data=data, methods="sparse_motion", **options)
    assert len(rows) == 2
    for row in rows:
        run = tmp_path / "sweep" / row["run"]
        codes = workflows.encode(run)
        assert row["mcc"] == pytest.approx(metrics.mcc(codes, factors)["score"], abs=1e-3)
        assert codes[:, 0].std() == pytest.approx(1, abs=0.2)
        assert row["verdict"] == json.loads((run / "verdict.json").read_text())["verdict"]
