"""Both pages, as a browser shows them."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support import small_grid

from kerasgroup import workflows
from kerasgroup.report import sweep_figures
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


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_pages_are_self_contained_and_fit_a_phone(pages):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for path in pages.values():
            for width in (1366, 375):
                tab, seen = browser.new_page(viewport={"width": width, "height": 800}), []
                for event in ("console", "pageerror", "dialog", "request"):
                    tab.on(event, lambda happened, seen=seen: seen.append(happened))
                tab.goto(path.as_uri())
                assert [event.url[:5] for event in seen] == ["file:"]
                assert MARKUP in tab.inner_text("body")
                assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
                assert tab.evaluate("document.documentElement.scrollWidth") <= width
