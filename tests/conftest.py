import csv
import os
import runpy
import shutil
import sys
import types

import hypothesis
import numpy as np
import pytest
import threadpoolctl
from support import MARKUP, TESTS, everything, small_grid, write_video

from kerasgroup.runners import main

runpy.run_path(str(TESTS / "sitecustomize.py"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Beside another test process, threads that spin while they wait take its core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
threadpoolctl.threadpool_limits(1, "blas")
# These models run for a few steps, so compiling them well would cost more than it saves.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
hypothesis.settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None
)
hypothesis.settings.load_profile("quick")
SHARED = {
    "stored",
    "swept",
    "undisturbed",
    "thermal_run",
    "runs",
    "filmed",
    "cropped_run",
    "earlier",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a module's trained runs go to one process, so those are made once."""
    for item in items:
        for name in SHARED & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(name))


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keeps the tests out of the user's cache and datasets."""
    for name in ("KERASGROUP_CACHE", "TFDS_DATA_DIR"):
        os.environ[name] = str(tmp_path_factory.mktemp(name.lower()))
    # The tests on JAX compile many programs again and again.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.mktemp("jax")))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


@pytest.fixture(scope="session")
def grid_file(tmp_path_factory):
    images, factors = small_grid()
    path = tmp_path_factory.mktemp("data") / "grid.npz"
    np.savez_compressed(path, images=images, factors=factors, factor_names=["x", "y", "shade"])
    return path


@pytest.fixture(scope="session")
def finished_run(grid_file, tmp_path_factory):
    """Shared between tests: copy it before changing it."""
    import kerasgroup

    out = tmp_path_factory.mktemp("runs") / "run"
    return kerasgroup.workflows.train(grid_file, out, steps=20, batch_size=8, log_every=5)


@pytest.fixture
def command(monkeypatch, capsys, tmp_path, finished_run, grid_file):
    """Runs a command in a folder that holds `run` and `grid.npz`; returns what it printed."""
    shutil.copytree(finished_run.path, tmp_path / "run")
    shutil.copy(grid_file, tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        for runner in main.COMMANDS.values():
            runner.FLAGS.values.unparse_flags()
        monkeypatch.setattr(sys, "argv", ["kerasgroup", *arguments])
        main.main()
        return capsys.readouterr().out

    return run


@pytest.fixture
def unpublished(monkeypatch):
    """`train` leaves out the export and the page, which take longer than a tiny run."""
    from kerasgroup.workflows import training

    monkeypatch.setattr(training, "_publish", lambda *_: None)


@pytest.fixture
def undrawn(monkeypatch):
    """`train` exports its model, and leaves out the page."""
    from kerasgroup.report import run_figures

    monkeypatch.setattr(run_figures, "write_with_page", lambda *_: None)


@pytest.fixture(scope="session")
def filmed(tmp_path_factory):
    """A short run on a video, and its signals with three labels: a number, a class, and noise."""
    from kerasgroup import datasets, workflows

    folder = tmp_path_factory.mktemp("filmed")
    glide = datasets.Glide(400)
    x = 100 * glide.factors(np.arange(400))[:, 0]
    made = types.SimpleNamespace(x=x, title=f"={MARKUP}", said=[], out=folder / "signals")
    made.video = write_video(folder / "clip.mp4", everything(glide).repeat(2, axis=2))
    made.run = workflows.train(made.video, folder / "run", steps=20, batch_size=16)
    dice = np.random.default_rng(0).integers(6, size=400)
    rows = [(i / 30, x[i], "right" if x[i] > 50 else "left", dice[i]) for i in range(0, 400, 8)]
    made.labels = folder / "labels.csv"
    with made.labels.open("w", newline="") as stream:
        csv.writer(stream).writerows([("seconds", made.title, "side", "dice"), *rows])
    workflows.signals(made.run, made.out, labels=made.labels, show=made.said.append)
    return made


# Texts that stick out of the window or their own box, or that break a number over two lines.
_CUT_OFF = """() => [...document.querySelectorAll("body *")].filter((each) => {
    const box = each.getBoundingClientRect();
    if (each.closest(".traversal div") || !box.width) return false;
    if (each.matches("td")) {
        for (const number of each.textContent.matchAll(/[0-9]+[.][0-9]+/g)) {
            const range = new Range();
            range.setStart(each.firstChild, number.index);
            range.setEnd(each.firstChild, number.index + number[0].length);
            if (range.getClientRects().length > 1 && !each.textContent.includes("/")) return true;
        }
    }
    return box.right > innerWidth || (each.clientWidth && each.scrollWidth > each.clientWidth + 1);
}).map((each) => each.outerHTML.slice(0, 80))"""


@pytest.fixture(params=[1366, 390])
def browse(request):
    """Opens a page in Chromium. It must load nothing, log nothing, and have nothing cut off."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    seen = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def open_page(path, **options):
            tab = browser.new_page(viewport={"width": request.param, "height": 800}, **options)
            for event in ("console", "pageerror", "dialog"):
                tab.on(event, lambda happened: seen.append(str(happened)))
            tab.on("request", lambda sent: sent.url == path.as_uri() or seen.append(sent.url))
            tab.goto(path.as_uri())
            assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert tab.evaluate(_CUT_OFF) == []
            return tab

        yield open_page
    assert seen == []
