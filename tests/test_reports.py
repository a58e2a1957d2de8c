"""The pages of a run and of a sweep."""

import numpy as np
import pytest
from playwright.sync_api import expect
from support import everything, sensor_log, small_grid

from kerasgroup import datasets, models, workflows
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import catalogue, targets
from kerasgroup.plots.image_grids import traversal_frames
from kerasgroup.report import glossary, sweep_figures
from kerasgroup.runs import Run, history
from kerasgroup.sweeps import results, selection

MARKUP = "<img src=x onerror=alert(1)>$_{$"


def made_up_rows(data):
    rng = np.random.default_rng(0)
    columns = ["dci", "mig", "selection_loss", "downstream", "downstream_boosted_trees_10"]
    columns += ["covariate_shift", "covariate_shift_mean_test_accuracy", "fairness", "reasoning"]
    columns += ["covariate_shift_prior_accuracy", "reasoning_step_1000"]
    arms = [(method, k) for method in ("ada_gvae", "gvae") for k in ("1", "random")]
    return [
        {"data": data, "method": method, "k": k, "seed": seed, "value": beta, "status": "done"}
        | {"preset": "reference", "steps": 300_000, "is_published_data": True, "booster": "fast"}
        | {"is_paired": bool(k), **dict(zip(columns, rng.random(len(columns)), strict=True))}
        for method, k in [*arms, ("beta_vae", None)]
        for seed in range(3)
        for beta in (1, 2)
    ]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    images, factors = small_grid()
    data = {"images": images, "factors": factors, "factor_names": [MARKUP, "y", "shade"]}
    run = workflows.train(data, folder / MARKUP, steps=4, log_every=2)
    workflows.evaluate(run, data=data, metrics="dci", train_size=200, test_size=50)
    rows = made_up_rows("cars3d") + made_up_rows(f"={MARKUP}")[:2]
    for row in rows:
        row["selection_loss"] += 6291
    selection.mark(folder, rows, "loss")
    results.write_table(folder / "results.csv", rows)
    return {"run": run.report_file, "sweep": workflows.report(sweep=folder)}


def test_pages_hold_every_figure(pages):
    run, sweep = (path.read_text() for path in pages.values())
    for alt in ("importance", "information", "Changes", "Reconstructions", "latent 0", "kl_loss"):
        assert f'alt="{alt}"' in run
    for title, _ in sweep_figures.GROUPS.values():
        assert f"<h3>{title}</h3>" in sweep
    assert sweep.count("paper 0.540") == 1
    assert (pages["sweep"].parent / "figures" / "cars3d" / "dci.svg").exists()
    assert "\n'=<img" in (pages["sweep"].parent / "results.csv").read_text()


def test_rank_correlation_is_that_of_the_ranks():
    a, b = np.random.default_rng(0).random((2, 20))
    rows = [{"a": x, "b": y} for x, y in zip(a, b, strict=True)] + [{"a": 1}]
    expected = np.corrcoef(a.argsort().argsort(), b.argsort().argsort())[0, 1]
    assert sweep_figures.rank_correlation(rows, "a", "b") == pytest.approx(expected)


def test_every_number_is_explained_and_says_what_it_was_measured_on(pages):
    assert set(glossary.SCORES) == {*catalogue.METRICS, *targets.RUN_METRICS, "readout"}
    assert {name for each in models.METHODS.values() for name in each.logged} < set(glossary.LOSSES)
    run = pages["run"].read_text()
    assert 'data-title="Meaning"></td>' not in run
    assert "Training data; the predictor on held-out rows" in run


def test_traversals_start_from_a_typical_code():
    codes = np.array([[90.0, 90], [0, 1], [1, 0], [1, 1], [2, 1], [1, 2]])
    _, frames = traversal_frames(lambda moved: moved, codes, 3, 1)
    assert frames[0].tolist() == [[1, 1], [1, 1], [2, 1]]


def test_a_model_from_fit_gets_the_page_and_a_run_that_commands_take(tmp_path):
    source = sensor_log(400)[0]
    held_out = datasets.pairs(source, held_out=True).take(1)
    model = models.SparseMotion(steps=6, seed=0)
    model.fit(source, epochs=2, validation_data=held_out, verbose=0)
    for _ in range(2):
        page = workflows.report(model, out=tmp_path / "run").read_text()
    assert "after 6 steps" in page and "Verdict: " in page and 'alt="code_loss"' in page
    columns = history.read(Run(tmp_path / "run"))
    assert columns["step"] == [3, 6] and columns["val_loss"] == pytest.approx(
        model.history.history["val_loss"]
    )
    np.testing.assert_allclose(
        workflows.encode(tmp_path / "run", source), model.encode(everything(source)), atol=1e-5
    )
    other = workflows.report(
        model, data=everything(source)[:300], out=tmp_path / "other"
    ).read_text()
    assert "gets no verdict" in other and "Verdict: " not in other


def test_a_model_never_replaces_a_trained_run(finished_run):
    with pytest.raises(UsageError, match="holds a run of `train`"):
        workflows.report(workflows.load_model(finished_run), data=small_grid()[0], out=finished_run)


def test_pages_are_self_contained_and_fit_a_phone(pages, browse):
    for path in pages.values():
        assert MARKUP in browse(path).inner_text("body")


@pytest.mark.parametrize("motion", ["reduce", "no-preference"])
def test_traversals_pause_and_step(motion, pages, browse):
    tab = browse(pages["run"], reduced_motion=motion)
    assert tab.inner_text("#play") == {"reduce": "Play", "no-preference": "Pause"}[motion]
    tab.locator("#step").fill("3")
    tab.click("#forward")
    tab.wait_for_timeout(300)
    assert tab.input_value("#step") == "4"
    frame, strip = (
        tab.locator(f".traversal {part}").first.bounding_box() for part in ("div", "img")
    )
    assert (frame["x"] - strip["x"]) / frame["width"] == pytest.approx(4, abs=0.01)
    tab.click("#play")
    expect(tab.locator("#step")).not_to_have_value("4")
