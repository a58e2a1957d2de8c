import os
import runpy
import shutil
import sys

import hypothesis
import numpy as np
import pytest
import threadpoolctl
from support import TESTS, small_grid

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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a module's trained runs go to one process, so those are made once."""
    for item in items:
        for name in {"stored", "swept", "undisturbed", "thermal_run", "runs"} & set(
            item.fixturenames
        ):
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
