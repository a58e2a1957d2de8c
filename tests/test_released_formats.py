"""What a released version stored opens whole. Its code comes from this repository's history."""

import json
import subprocess

import numpy as np
import pytest
from support import INPUTS, SPOT, TESTS, everything, python, served_files, write_images, write_video

from kerasgroup import datasets, workflows
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import SavedModelEncoder
from kerasgroup.runs import Run

# The commit of each run format.
RELEASES = {1: "bbfaa66"}


def check_out(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=TESTS.parent, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy has no git history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)


@pytest.mark.parametrize("commit", RELEASES.values())
def test_released_runs_open_and_go_on(commit, grid_file, tmp_path):
    check_out(commit, tmp_path)
    methods = ("ada_gvae", "sparse_contrastive")
    script = f"""
import os, shutil, kerasgroup
from kerasgroup.workflows import encode, evaluate, train
assert kerasgroup.__file__.startswith(os.getcwd())
for method in {methods}:
    train({str(grid_file)!r}, method, method=method, steps=3, batch_size=8)
    encode(method, out=method + ".npz")
    evaluate(method, metrics="mig")
    shutil.copytree(method, method + "_longer")
    train({str(grid_file)!r}, method + "_longer", method=method, steps=5, batch_size=8)
    encode(method + "_longer", out=method + "_longer.npz")
"""
    python("-c", script, cwd=tmp_path)
    for method in methods:
        run, codes = tmp_path / method, np.load(tmp_path / f"{method}.npz")["codes"]
        np.testing.assert_allclose(workflows.encode(run), codes, atol=1e-5)
        served = SavedModelEncoder(workflows.export(run))(np.load(grid_file)["images"])
        np.testing.assert_allclose(served, codes, atol=1e-5)
        workflows.evaluate(run, metrics="selection_loss", loss_batches=1)
        assert list(json.loads((run / "scores.json").read_text())["scores"]) == [
            "mig",
            "selection_loss",
        ]
        assert "mig" in workflows.report(run).read_text()
        workflows.train(grid_file, run, method=method, steps=5, batch_size=8)
        longer = np.load(tmp_path / f"{method}_longer.npz")["codes"]
        np.testing.assert_allclose(workflows.encode(run), longer, atol=1e-3)


def test_released_runs_on_a_video_keep_their_method_and_objective(tmp_path):
    check_out("6df4f8e", tmp_path)
    video = write_video(tmp_path / "clip.mp4", everything(datasets.Glide(120)))
    runs = {"default": {}, "contrastive": {"method": "sparse_contrastive"}}
    options = {"batch_size": 8, "image_size": 16}
    script = f"""
import os, shutil, kerasgroup
from kerasgroup.workflows import encode, train
assert kerasgroup.__file__.startswith(os.getcwd())
for name, method in {runs}.items():
    train("clip.mp4", name, steps=3, **method, **{options})
    shutil.copytree(name, "longer")
    encode(train("clip.mp4", "longer", steps=5, **method, **{options}), out=name + ".npz")
    shutil.rmtree("longer")
"""
    python("-c", script, cwd=tmp_path)
    for name in runs:
        assert "Verdict: " in workflows.report(tmp_path / name).read_text()
        run = workflows.train(video, tmp_path / name, steps=5, **options)
        expected = np.load(tmp_path / f"{name}.npz")["codes"]
        np.testing.assert_allclose(workflows.encode(run), expected, atol=1e-3)


def test_released_runs_on_misread_data_give_the_same_codes(tmp_path):
    check_out("6df4f8e", tmp_path)
    masks = (SPOT > 120).astype(np.uint8) * 255
    np.save(tmp_path / "masks.npy", masks)
    others = write_images(tmp_path / "others", [masks[0], masks[1, :20]], "{}.jpg")
    pictures = ["thermal.tif", "two_channels.tif", "white_on_clear.tif", "thirty_shots.mp4"]
    arrays = ["trials.npz", "northings.npz", "unknown_key.npz", "pairs_with_factors.npz"]
    data = {name: {"data": str(INPUTS / name), "image_size": 8} for name in pictures}
    data |= {name: {"data": str(INPUTS / name)} for name in arrays}
    data |= {"masks": {"data": str(tmp_path / "masks.npy")}}
    script = f"""
import os, kerasgroup
from kerasgroup.workflows import encode, reporting, train, training
assert kerasgroup.__file__.startswith(os.getcwd())
training.export = reporting.of_run = lambda *_: None
for name, options in {data}.items():
    encode(train(out="runs/" + name, steps=1, batch_size=4, **options), out=name + ".npz")
encode("runs/masks", "others", "others.npz")
"""
    python("-c", script, cwd=tmp_path)
    runs = {name: Run(tmp_path / "runs" / name) for name in data}
    for name, run in runs.items():
        expected = np.load(tmp_path / f"{name}.npz")["codes"]
        np.testing.assert_allclose(workflows.encode(run), expected, atol=1e-5, err_msg=name)
    expected = np.load(tmp_path / "others.npz")["codes"]
    np.testing.assert_allclose(workflows.encode(runs["masks"], others), expected, atol=1e-5)
    workflows.export(runs["masks"])
    found = served_files(runs["masks"], *sorted(others.iterdir()))
    np.testing.assert_allclose(found, expected, atol=1e-5)

    # Those whose observations are the same go on; one that saw other pictures does not.
    for name in ("thirty_shots.mp4", "pairs_with_factors.npz"):
        workflows.train(out=runs[name], steps=2, batch_size=4, **data[name])
    with pytest.raises(UsageError, match="misread"):
        workflows.train(out=runs["thermal.tif"], steps=2, batch_size=4, **data["thermal.tif"])
