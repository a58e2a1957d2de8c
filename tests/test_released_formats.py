"""What a released version stored opens whole. Its code comes from this repository's history."""

import json
import os
import shutil
import subprocess

import numpy as np
import publishers
import pytest
from support import (
    INPUTS,
    SPOT,
    TESTS,
    everything,
    python,
    served_files,
    write_images,
    write_video,
)

from kerasgroup import datasets, methods, workflows
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import SavedModelEncoder
from kerasgroup.runs import Run

FORMAT_1, BEFORE_OWN_DATA = "6df4f8e", "bbfaa66"
STEPS = {"steps": 5, "checkpoint_every": 3, "batch_size": 8}
ON_THE_GRID = {name: {"method": name} for name in methods.CLASSES if name != "sparse_motion"}
ON_THE_GRID["factor_vae"] |= {"discriminator_units": 8}
ON_A_VIDEO = {"video": {}, "contrastive video": {"method": "sparse_contrastive"}}
RUNS = {name: {"data": "grid.npz", **own, **STEPS} for name, own in ON_THE_GRID.items()}
RUNS |= {n: {"data": "clip.mp4", "image_size": 16, **own, **STEPS} for n, own in ON_A_VIDEO.items()}
PICTURES = ["thermal.tif", "two_channels.tif", "white_on_clear.tif", "thirty_shots.mp4"]
ARRAYS = ["trials.npz", "northings.npz", "unknown_key.npz", "pairs_with_factors.npz"]
MISREAD = {name: {"data": str(INPUTS / name), "image_size": 8} for name in PICTURES}
MISREAD |= {name: {"data": str(INPUTS / name)} for name in ARRAYS} | {
    "masks": {"data": "masks.npy"}
}
MISREAD = {name: own | {"steps": 1, "batch_size": 4} for name, own in MISREAD.items()}
SWEEP = {"data": "grid.npz", "methods": "gvae", "beta": 1, "steps": 2, "batch_size": 4}
SWEEP |= {"metrics": "mig", "train_size": 500, "loss_batches": 1, "workers": 1}


def check_out(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=TESTS.parent, capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"git cannot reach {commit}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)


@pytest.fixture(scope="module")
def stored(grid_file, tmp_path_factory):
    """A folder of all that format 1 can store, and the codes that its own code gave."""
    check_out(FORMAT_1, folder := tmp_path_factory.mktemp("released"))
    shutil.copy(grid_file, folder)
    write_video(folder / "clip.mp4", everything(datasets.Glide(120)))
    np.save(folder / "masks.npy", masks := (SPOT > 120).astype(np.uint8) * 255)
    write_images(folder / "others", [masks[0], masks[1, :20]], "{}.jpg")
    published = publishers.publish("dsprites", folder, "").files[0].name
    script = f"""
import os, numpy as np, kerasgroup
from kerasgroup.workflows import encode, evaluate, prepare, reporting, sweep, train, training
assert kerasgroup.__file__.startswith(os.getcwd())
os.environ["TFDS_DATA_DIR"] = "tfds"
for name, options in {RUNS | MISREAD}.items():
    encode(train(out="runs/" + name, **options), out=name + ".npz")
    # One export and one page are enough.
    training.export = reporting.of_run = lambda *_: None
evaluate("runs/ada_gvae", metrics="mig")
encode("runs/masks", "others", "others.npz")
sweep("sweep", **{SWEEP})
source = prepare("dsprites", {published!r}, allow_unverified=True)
images = source.observations(np.arange(len(source)))
np.savez("dsprites.npz", images=images, digest=source.fingerprint)
"""
    python("-c", script, cwd=folder)
    return folder


@pytest.fixture
def here(stored, monkeypatch):
    monkeypatch.chdir(stored)


def assert_codes(found, name, tolerance=1e-5):
    np.testing.assert_allclose(found, np.load(f"{name}.npz")["codes"], atol=tolerance)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_opens_and_its_checkpoint_goes_on_as_it_would_have(name, here, unpublished, tmp_path):
    assert_codes(workflows.encode(f"runs/{name}"), name)
    run = Run(shutil.copytree(f"runs/{name}", tmp_path / "cut"))
    run.model_file.unlink()
    max(run.checkpoints.iterdir()).unlink()
    assert_codes(workflows.encode(workflows.train(out=run, **RUNS[name])), name, 1e-3)
    assert run.config()["format_version"] == 2
    assert "step" in np.load(max(run.checkpoints.iterdir()))


def test_a_runs_export_scores_and_page_stay_usable(here, grid_file):
    run = Run("runs/ada_gvae")
    for export in (run.saved_models / "1", workflows.export(run)):
        assert_codes(SavedModelEncoder(export)(np.load(grid_file)["images"]), "ada_gvae")
    workflows.evaluate(run, metrics="selection_loss", loss_batches=1)
    assert list(json.loads(run.scores_file.read_text())["scores"]) == ["mig", "selection_loss"]
    assert "mig" in workflows.report(run).read_text()


@pytest.mark.parametrize("name", ON_A_VIDEO)
def test_a_run_on_a_video_gets_a_verdict(name, here):
    assert "Verdict: " in workflows.report(f"runs/{name}").read_text()


@pytest.mark.parametrize("name", MISREAD)
def test_a_run_on_misread_data_gives_the_same_codes(name, here):
    assert_codes(workflows.encode(f"runs/{name}"), name)


def test_a_model_keeps_its_scaling_of_other_pictures(here, stored):
    assert_codes(workflows.encode(run := Run("runs/masks"), "others"), "others")
    workflows.export(run)
    assert_codes(served_files(run, *sorted((stored / "others").iterdir())), "others")


def test_a_run_goes_on_unless_it_saw_other_pictures(here, unpublished, tmp_path):
    def extend(name):
        copy = shutil.copytree(f"runs/{name}", tmp_path / name)
        return workflows.train(out=copy, **MISREAD[name] | {"steps": 2})

    for name in ("thirty_shots.mp4", "pairs_with_factors.npz"):
        assert extend(name).config()["schedule"][-1] == {"from_step": 1, "steps": 2}
    with pytest.raises(UsageError, match="misread"):
        extend("thermal.tif")


def test_a_sweep_is_finished_and_has_its_page(here, stored):
    table, said = (stored / "sweep" / "results.csv").read_text(), []
    workflows.sweep("sweep", show=said.append, **SWEEP)
    assert said == ["1 runs, of which 1 are finished."]
    assert (stored / "sweep" / "results.csv").read_text() == table
    assert "1 runs are finished" in workflows.report(sweep="sweep").read_text()


def test_a_prepared_benchmark_opens(here, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", "tfds")
    source, expected = datasets.load("dsprites"), np.load("dsprites.npz")
    np.testing.assert_array_equal(everything(source), expected["images"])
    assert (source.fingerprint, source.grid.sizes) == (expected["digest"], (3, 2, 2, 2, 2))


def test_runs_from_before_our_own_convolutions_open_and_go_on(grid_file, tmp_path, monkeypatch):
    check_out(BEFORE_OWN_DATA, tmp_path)
    monkeypatch.chdir(tmp_path)
    names = ("ada_gvae", "sparse_contrastive")
    script = f"""
import os, kerasgroup
from kerasgroup.workflows import encode, evaluate, train
assert kerasgroup.__file__.startswith(os.getcwd())
for method in {names}:
    encode(train({str(grid_file)!r}, method, method=method, **{STEPS}), out=method + ".npz")
    evaluate(method, metrics="mig")
"""
    python("-c", script, cwd=tmp_path)
    for name in names:
        assert_codes(workflows.encode(run := Run(name)), name)
        assert_codes(SavedModelEncoder(workflows.export(run))(np.load(grid_file)["images"]), name)
        workflows.evaluate(run, metrics="selection_loss", loss_batches=1)
        assert list(json.loads(run.scores_file.read_text())["scores"]) == ["mig", "selection_loss"]
        assert "mig" in workflows.report(run).read_text()
        max(run.checkpoints.iterdir()).unlink()
        run.model_file.unlink()
        assert_codes(workflows.encode(workflows.train(grid_file, run, **STEPS)), name, 1e-3)
