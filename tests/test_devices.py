"""Several devices and workers, mixed precision, and data that stays on the device."""

import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from support import TESTS, python, small_grid, small_source

from kerasgroup import datasets, models, workflows
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import SavedModelEncoder
from kerasgroup.runs import Run


def check_errors(printed):
    errors = json.loads(printed.splitlines()[-1])
    unscaled = errors.pop("unscaled")
    assert set(models.METHODS) < set(errors)
    assert np.max(list(errors.values())) < 1e-4, errors
    return unscaled


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_two_replicas_update_as_one_does(backend):
    unscaled = check_errors(python(TESTS / "replicas.py", "devices", backend=backend))
    # JAX needs no scaling; on TensorFlow this shows that the comparison would notice its absence.
    assert (unscaled > 0.5) == (backend == "tensorflow")


@pytest.fixture
def start_workers():
    started = []

    def start(*arguments):
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
        for index in range(2):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            command = [sys.executable, *(str(part).format(index) for part in arguments)]
            environment = os.environ | {"TF_CONFIG": config, "no_proxy": "127.0.0.1"}
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            started.append(subprocess.Popen(command, env=environment, **pipes))
        return started[-2:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def finish(process):
    printed = process.communicate(timeout=600)[0]
    assert process.returncode == 0, printed[-4000:]
    return printed


def test_two_workers_update_as_one_does(start_workers):
    for worker in start_workers(TESTS / "replicas.py", "workers"):
        assert check_errors(finish(worker).rpartition("}")[0] + "}") > 0.5


@pytest.mark.usefixtures("unpublished")
def test_workers_go_on_after_one_is_killed(start_workers, grid_file, tmp_path):
    flags = [f"--data={grid_file}", "--steps=200", "--batch_size=8", "--checkpoint_every=10"]
    command = ["-m", "kerasgroup", "train", *flags, f"--out={tmp_path}/worker{{}}"]
    run, deadline = Run(tmp_path / "worker0"), time.monotonic() + 300
    chief, other = start_workers(*command)
    while not list(run.checkpoints.glob("*.npz")):
        assert chief.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    other.kill()
    assert "Traceback" not in chief.communicate(timeout=300)[0]
    assert chief.returncode and not run.model_file.exists()
    printed, _ = map(finish, start_workers(*command))
    assert "and 1 on other workers" in printed and "from step 0" not in printed
    assert not (tmp_path / "worker1").exists()
    alone = workflows.train(grid_file, tmp_path / "alone", steps=200, batch_size=8)
    np.testing.assert_allclose(workflows.encode(run), workflows.encode(alone), atol=0.02)


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_a_run_resumes_on_another_number_of_devices(backend, grid_file, tmp_path):
    script = f"""
import numpy as np, kerasgroup
from kerasgroup import workflows
from kerasgroup.workflows import training
training._publish = lambda *_: None
def train(out, steps, batch_size=8, **options):
    return workflows.train({str(grid_file)!r}, out, steps=steps, batch_size=batch_size, **options)
train("moved", 7, devices=2, steps_per_execution=3)
train("moved", 10)
codes = [workflows.encode(run) for run in ("moved", train("alone", 10))]
np.testing.assert_allclose(*codes, atol=1e-4)
with np.testing.assert_raises_regex(ValueError, "7, is shared by 2 devices"):
    train("odd", 5, batch_size=7, devices=2)
"""
    python("-c", script, backend=backend, cwd=tmp_path)
    steps = np.loadtxt(tmp_path / "moved" / "history.csv", delimiter=",", skiprows=1)[:, 0]
    assert steps.tolist() == [7, 10]


def test_devices_that_come_too_late_are_refused(finished_run, grid_file, tmp_path):
    with pytest.raises(UsageError, match="already started"):
        workflows.train(grid_file, tmp_path, devices=2)


@pytest.mark.usefixtures("unpublished")
def test_a_mixed_precision_run_resumes_and_serves_in_float32(grid_file, tmp_path):
    options = {"batch_size": 8, "precision": "mixed_float16"}
    whole = workflows.train(grid_file, tmp_path / "whole", steps=12, **options)
    for steps in (5, 12):
        parts = workflows.train(grid_file, tmp_path / "parts", steps=steps, **options)
    codes = workflows.encode(whole)
    np.testing.assert_array_equal(codes, workflows.encode(parts))
    assert workflows.load_model(whole).encoder.layers[1].compute_dtype == "float32"
    np.testing.assert_allclose(
        SavedModelEncoder(workflows.export(whole))(small_grid()[0]), codes, atol=1e-4
    )


def test_data_on_the_device_is_not_saved(tmp_path):
    model = models.AdaGVAE(seed=0)
    stream = datasets.pairs(small_source(), batch_size=4)
    model.fit(stream, steps_per_epoch=1, verbose=0, data_on_device=True)
    model.save(tmp_path / "model.keras")
    loaded = models.load(tmp_path / "model.keras")
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())
