"""Training into a run folder: nothing is lost, and nothing changes unnoticed."""

import csv
import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from support import small_grid

from kerasgroup import workflows
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import SavedModelEncoder
from kerasgroup.runs import Run
from kerasgroup.sweeps.plans import BASELINES

SAME = {"batch_size": 8, "log_every": 5}
LONG = SAME | {"steps": 300, "checkpoint_every": 20}


@pytest.fixture
def run(finished_run, tmp_path):
    return Run(shutil.copytree(finished_run.path, tmp_path / "copy"))


@pytest.fixture(scope="module")
def undisturbed(grid_file, tmp_path_factory):
    return workflows.train(grid_file, tmp_path_factory.mktemp("undisturbed"), **LONG)


def history(run):
    with run.history_file.open() as stream:
        return list(csv.DictReader(stream))


def start(grid_file, run, prelude=""):
    flags = [f"--data={grid_file}", f"--out={run.path}", "--steps=300", "--batch_size=8"]
    flags += ["--checkpoint_every=20", "--set=log_every=5"]
    script = f"{prelude}\nfrom kerasgroup.runners.main import main; main()"
    return subprocess.Popen(
        [sys.executable, "-c", script, "train", *flags], stderr=subprocess.PIPE, text=True
    )


def wait_for_progress(process, run, beyond):
    deadline = time.monotonic() + 180
    while not (run.history_file.exists() and len(history(run)) > beyond):
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def assert_same_weights(run, other):
    np.testing.assert_equal(*(workflows.load_model(each).get_weights() for each in (run, other)))


def test_a_finished_run_has_all_its_parts(finished_run):
    config = finished_run.config()
    assert config["format_version"] == 2
    expected = {"method": "ada_gvae", "preset": "paper", "k": "random", "beta": 1.0, "steps": 20}
    assert expected.items() <= config["settings"].items()
    rows = history(finished_run)
    assert [row["step"] for row in rows] == ["5", "10", "15", "20"]
    assert ",".join(rows[0]) == "step,loss,reconstruction_loss,kl_loss,elbo,shared_latents,seconds"
    for name in ("traversals.png", "reconstructions.png", "saved_model/1/saved_model.pb"):
        assert (finished_run.path / name).stat().st_size > 1000


def test_tensorboard_reads_the_losses(finished_run):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    events = EventAccumulator(str(finished_run.tensorboard)).Reload().Tensors("loss")
    assert [event.step for event in events] == [5, 10, 15, 20]


@pytest.mark.usefixtures("unpublished")
def test_signals_and_kills_lose_nothing(grid_file, undisturbed, tmp_path):
    run = Run(tmp_path / "run")
    for number, code in ((signal.SIGINT, 130), (signal.SIGTERM, -15), (signal.SIGKILL, -9)):
        rows = len(history(run)) if run.history_file.exists() else 0
        # A shell starts background jobs with Ctrl-C ignored.
        prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
        process = start(grid_file, run, prelude)
        wait_for_progress(process, run, rows + 2)
        process.send_signal(number)
        errors = process.communicate()[1]
        assert process.returncode == code
        assert "Traceback" not in errors
        if number != signal.SIGKILL:
            newest = max(run.checkpoints.glob("*.npz"))
            assert int(newest.stem.removeprefix("step_")) == int(history(run)[-1]["step"])
    workflows.train(grid_file, run, **LONG)
    assert_same_weights(run, undisturbed)
    steps = [int(row["step"]) for row in history(run)]
    assert steps == sorted(set(steps))
    assert history(run)[-1]["loss"] == history(undisturbed)[-1]["loss"]


@pytest.mark.usefixtures("unpublished")
def test_a_kill_in_the_middle_of_a_checkpoint_loses_nothing(grid_file, undisturbed, tmp_path):
    die_while_writing = """
import os, numpy
save = numpy.savez
def save_half(path, **arrays):
    save(path, **arrays)
    if "60" in path.name:
        os.truncate(path, 1000)
        os.kill(os.getpid(), 9)
numpy.savez = save_half
"""
    run = Run(tmp_path / "run")
    process = start(grid_file, run, die_while_writing)
    process.communicate()
    assert process.returncode == -9
    with run.history_file.open("a") as stream:
        stream.write("6")
    workflows.train(grid_file, run, **LONG)
    assert_same_weights(run, undisturbed)
    assert [row["loss"] for row in history(run)] == [row["loss"] for row in history(undisturbed)]
    assert not list(run.path.rglob(".partial*"))


def test_an_extension_keeps_what_came_before(run, grid_file, undisturbed):
    workflows.evaluate(run, metrics="mig")
    workflows.train(grid_file, run, **LONG)
    assert_same_weights(run, undisturbed)
    assert run.config()["schedule"] == [
        {"from_step": 0, "steps": 20},
        {"from_step": 20, "steps": 300},
    ]
    assert run.saved_model_at(300).name == "2"
    assert not run.scores_file.exists()
    earlier = json.loads((run.path / "earlier" / "step_20" / "scores.json").read_text())
    assert earlier["settings"]["mig"]["step"] == 20


@pytest.mark.parametrize("method", ["sparse_contrastive", "ada_gvae", "slow_vae", *BASELINES])
@pytest.mark.usefixtures("unpublished")
def test_schedules_resume_exactly_and_export(method, grid_file, tmp_path):
    options = {"method": method, "preset": "fast", "steps": 40, "checkpoint_every": 15} | SAME
    if method not in ("sparse_contrastive", "ada_gvae"):
        options |= {"preset": "paper"}
    options |= {
        "factor_vae": {"discriminator_units": 8},
        "annealed_vae": {"annealing_steps": 35},
    }.get(method, {})
    whole = workflows.train(grid_file, tmp_path / "whole", **options)
    cut = Run(shutil.copytree(whole.path, tmp_path / "cut"))
    cut.model_file.unlink()
    max(cut.checkpoints.iterdir()).unlink()
    assert_same_weights(workflows.train(grid_file, cut, **options), whole)
    served = SavedModelEncoder(workflows.export(whole))(small_grid()[0])
    np.testing.assert_allclose(served, workflows.encode(whole), atol=1e-4)


def test_repeating_a_finished_run_only_completes_it(run, grid_file, tmp_path):
    moved = shutil.copy(grid_file, tmp_path / "moved.npz")
    model = run.model_file.read_bytes()
    shutil.rmtree(run.saved_models)
    for _ in range(2):
        workflows.train(moved, run, steps=np.int64(20), seed=np.int64(0), **SAME)
    assert run.model_file.read_bytes() == model
    assert [path.name for path in run.saved_models.iterdir()] == ["1"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"beta": 4}, "beta was 1.0, now 4"),
        ({"seed": 1, "k": 1}, "k was 'random', now 1; seed was 0, now 1"),
        ({"method": "gvae"}, "method was 'ada_gvae'"),
        ({"steps": 10}, "already done 20"),
        ({"data": "sprites"}, "content differs"),
    ],
)
def test_changes_to_a_run_are_refused_by_name(run, grid_file, change, message):
    before = run.config_file.read_bytes()
    with pytest.raises(UsageError, match=message):
        workflows.train(**{"data": grid_file, "out": run, "steps": 20} | SAME | change)
    assert run.config_file.read_bytes() == before


def test_a_live_run_refuses_a_second_trainer(run, grid_file):
    with run.locked():
        process = start(grid_file, run)
        errors = process.communicate()[1]
    assert process.returncode == 1
    assert "Another process is training" in errors


def test_a_folder_of_other_things_is_left_alone(grid_file, tmp_path):
    (tmp_path / "model.keras").write_text("mine")
    with pytest.raises(UsageError, match="not a run"):
        workflows.train(grid_file, tmp_path, steps=1)
    assert [path.name for path in tmp_path.iterdir()] == ["model.keras"]


def test_divergence_stops_the_run_and_keeps_finite_weights(grid_file, tmp_path):
    with pytest.raises(UsageError, match=r"NaN or infinite at step 2\. The checkpoint of step 1 "):
        workflows.train(grid_file, tmp_path, steps=9, learning_rate=1e4, checkpoint_every=1)
    (kept,) = Run(tmp_path).checkpoints.iterdir()
    assert all(np.isfinite(array).all() for array in np.load(kept).values())
    assert not Run(tmp_path).model_file.exists()


def test_damage_is_named(run, grid_file):
    for path in (*run.checkpoints.iterdir(), run.config_file):
        path.write_bytes(path.read_bytes()[:100])
        with pytest.raises(UsageError, match=f"{path.name} is damaged"):
            workflows.train(grid_file, run, steps=30, **SAME)


def test_a_newer_format_is_refused(run):
    run.config_file.write_text('{"format_version": 3}')
    with pytest.raises(UsageError, match="Upgrade"):
        workflows.encode(run, small_grid()[0])


@pytest.mark.usefixtures("unpublished")
def test_steps_in_groups_stop_at_the_step_asked_for(tmp_path):
    images, factors = small_grid()
    data = {"images": images.repeat(4, axis=1).repeat(4, axis=2), "factors": factors}
    for steps in (3, 9):
        grouped = workflows.train(data, tmp_path / "a", steps=steps, steps_per_execution=5, **SAME)
    single = workflows.train(data, tmp_path / "b", steps=9, steps_per_execution=1, **SAME)
    assert [row["step"] for row in history(grouped)] == ["3", "8", "9"]
    np.testing.assert_allclose(
        *(workflows.encode(run, data) for run in (grouped, single)), atol=1e-5
    )
