"""Commands keep users' files and earlier work, and say truly what they did."""

import contextlib
import importlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import keras
import numpy as np
import psutil
import pytest
from support import INPUTS, SPOT, python, small_grid, write_images

from kerasgroup import metrics, workflows
from kerasgroup.errors import UsageError
from kerasgroup.training import loop

IMAGES, _ = small_grid()
TINY = {"steps": 2, "batch_size": 4, "metrics": "mig", "train_size": 500, "loss_batches": 1}
MINE = '''
from kerasgroup.models import AdaGVAE

WEIGHT = 1.0

def penalty(losses):
    return WEIGHT * losses["kl_loss"]

class Mine(AdaGVAE):
    """One sentence."""

    def compute_losses(self, batch, training):
        losses = super().compute_losses(batch, training)
        return losses | {"loss": losses["reconstruction_loss"] + penalty(losses)}
'''


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "arguments",
    [
        "encode --run=run --data=new.npz --out=grid.npz",
        "encode --run=run --out=tables/clean.csv",
        "encode --run=run --out=run/history.csv",
        "encode --run=run --out=labelled.csv",
        "encode --run=run --out=labelled.npz",
        "inspect --data=tables/clean.csv --out=tables/3.png",
        "inspect --data=grid.npz --out=run/traversals.png",
        "train --data=grid.npz --out=clip",
        "sweep --data=grid.npz --methods=gvae --steps=1 --select=loss --out=clip",
    ],
)
def test_a_users_files_stay_as_they_are(command, tmp_path, arguments):
    np.savez("new.npz", images=IMAGES[:5])
    np.savez("labelled.npz", codes=np.eye(3), names=list("abc"), remarks=np.ones(3))
    Path("labelled.csv").write_text("name,code_0,my label\na,0.5,cat\n")
    shutil.copytree(INPUTS / "tables", "tables")
    for name in ("config.json", "sweep.json"):
        (write_images(tmp_path / "clip", SPOT[:2]) / name).write_text('{"camera": 2}')
    before = contents(tmp_path)
    with pytest.raises(SystemExit, match=r"did not write|not ours|not a sweep"):
        command(*arguments.split())
    assert contents(tmp_path) == before


@pytest.mark.parametrize("out", ["a.npz", "a.csv", "a.png", "a.svg", "a.pdf"])
def test_a_command_replaces_its_own_output(command, tmp_path, out):
    np.savez("new.npz", images=IMAGES[:5])
    name = ["encode", "--run=run"] if out in ("a.npz", "a.csv") else ["inspect"]
    command(*name, "--data=grid.npz", f"--out={out}")
    first = (tmp_path / out).read_bytes()
    command(*name, "--data=new.npz", f"--out={out}")
    assert (tmp_path / out).read_bytes() != first


def test_every_command_prints_the_readers_notes(command, tmp_path, capsys):
    (write_images(tmp_path / "frames", IMAGES[:20]) / "raw.cr2").touch()
    options = {"method": "ada_gvae", "steps": 1, "image_size": 8}
    for work in (
        lambda: workflows.train("frames", "own", **options),
        lambda: workflows.train("frames", "own", **options),
        lambda: workflows.encode("run", "frames"),
        lambda: workflows.report("own"),
        lambda: workflows.evaluate("own", show=print),
        lambda: print(workflows.inspect("frames")),
    ):
        work()
        assert "1 .cr2" in "".join(capsys.readouterr())


@pytest.mark.usefixtures("unpublished")
def test_a_run_without_checkpoints_goes_on_from_its_model(command, tmp_path):
    flags = ["--data=grid.npz", "--batch_size=8", "--steps=25", "--set=log_every=5"]
    history, before = (tmp_path / "run" / "history.csv").read_text(), workflows.encode("run")
    shutil.copytree("run", "whole")
    shutil.rmtree("run/checkpoints")
    for out in ("run", "whole"):
        command("train", *flags, f"--out={out}")
    assert (tmp_path / "run" / "history.csv").read_text().startswith(history)
    # Only the noise differs.
    found, whole = workflows.encode("run"), workflows.encode("whole")
    assert np.abs(found - whole).mean() < 0.5 * np.abs(whole - before).mean()
    assert keras.saving.load_model("run/model.keras").optimizer.iterations.numpy() == 25


def test_the_page_gives_the_models_own_steps(command, tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "fit", interrupted)
    with pytest.raises(SystemExit):
        command("train", "--data=grid.npz", "--batch_size=8", "--steps=100000", "--out=run")
    for arguments in (["evaluate", "--metrics=mig"], ["report"]):
        command(*arguments, "--run=run")
        page = (tmp_path / "run" / "report.html").read_text()
        assert "after 20 steps" in page and "100,000" not in page and ">100000<" not in page


def test_workers_end_with_a_killed_sweep(grid_file, tmp_path):
    flags = [f"--data={grid_file}", "--methods=gvae", "--set=beta=1", f"--out={tmp_path}"]
    sweep = subprocess.Popen([sys.executable, "-m", "kerasgroup", "sweep", *flags])
    while not list(tmp_path.rglob("history.csv")):
        assert sweep.poll() is None
        time.sleep(0.1)
    children = psutil.Process(sweep.pid).children(recursive=True)
    os.kill(sweep.pid, signal.SIGKILL)
    sweep.wait()

    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while (left := list(filter(is_alive, children))) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in left:
        process.kill()
    assert children and not left


def test_an_edited_method_is_not_taken_for_the_same(grid_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (source := tmp_path / "edited.py").write_text(MINE)
    options = {"data": grid_file, "beta": 1, **TINY}
    rows = workflows.sweep("out", methods=[importlib.import_module("edited").Mine], **options)
    assert [(row["method"], row["status"]) for row in rows] == [("edited:Mine", "done")]
    source.write_text(MINE.replace("One sentence", "Another") + "\n# A remark.\nclass Other: ...\n")
    assert workflows.sweep("out", methods="edited:Mine", **options) == rows
    source.write_text(MINE.replace("WEIGHT = 1.0", "WEIGHT = 20.0"))
    with pytest.raises(UsageError, match="code of edited:Mine has changed"):
        workflows.sweep("out", methods="edited:Mine", **options)


def test_a_class_that_workers_cannot_import_gets_a_message(grid_file, tmp_path):
    class Local: ...

    with pytest.raises(UsageError, match="could not import Local"):
        workflows.sweep(tmp_path, data=grid_file, methods=[Local])


def test_a_sweep_uses_its_udr_similarity(grid_file, tmp_path):
    options = {"data": grid_file, "methods": "gvae", "beta": 1, "seeds": 2, "workers": 1}
    options |= TINY | {"steps": 60, "learning_rate": 0.003}
    rows = workflows.sweep(tmp_path, select="udr", udr_similarity="spearman", **options)
    samples = [np.load(tmp_path / row["run"] / "udr_sample.npz") for row in rows]
    arrays = [[sample[key] for sample in samples] for key in ("mean", "kl")]
    spearman, lasso = (
        metrics.udr(*arrays, similarity=s)["model_scores"] for s in ("spearman", "lasso")
    )
    assert [row["udr"] for row in rows] == spearman != lasso


def test_an_export_that_cannot_be_written_gets_a_message(finished_run, tmp_path):
    script = f"""
import resource, signal, kerasgroup, kerasgroup.export.signatures
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    kerasgroup.workflows.export({str(finished_run.path)!r}, "served")
except kerasgroup.errors.UsageError as error:
    print(error)
"""
    assert "Cannot write the SavedModel in served: File too large" in python(
        "-c", script, cwd=tmp_path
    )
    assert not list((tmp_path / "served").iterdir())
