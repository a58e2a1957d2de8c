"""Living in a user's program, and on devices. GPU paths are forced on the CPU."""

import gc
import json
import re
import tomllib
import weakref

import distributed
import keras
import numpy as np
import pytest
import tensorflow as tf
from support import SPOT, TESTS, python, small_source, without

from kerasgroup import backend, datasets, models, workflows
from kerasgroup.errors import UsageError
from kerasgroup.runs import Run
from kerasgroup.sweeps import pools
from kerasgroup.training import session

SOURCE = small_source()
SPY_ON_MALLOPT = """
import ctypes
calls, real = [], ctypes.CDLL
class Spy(real):
    def mallopt(self, *arguments):
        calls.append(arguments)
ctypes.CDLL = Spy
"""


@pytest.mark.parametrize("method", [models.SparseContrastive, models.SparseMotion])
def test_a_callback_that_sets_a_scheduled_rate_is_refused_with_a_way_out(method):
    model, source = method(steps=4, seed=0), datasets.load(SPOT[:, ::2, ::2])
    plateau = keras.callbacks.ReduceLROnPlateau("loss", patience=0, min_delta=1e9)
    options = {"batch_size": 4, "epochs": 2, "callbacks": [plateau], "verbose": 0}
    with pytest.raises(UsageError, match=r"compile\(keras.optimizers.Adam\(1e-3\)\)"):
        model.fit(source, **options)
    assert model.step.numpy() == 0
    if method is models.SparseContrastive:
        model.compile(keras.optimizers.Adam(1e-3))
        model.fit(source, **options)
        assert model.optimizer.learning_rate.numpy() == pytest.approx(1e-4)


@pytest.mark.parametrize("method", [models.AdaGVAE, models.SparseContrastive])
def test_a_fresh_model_loads_weights_with_their_scaling(method, tmp_path):
    vectors = np.random.default_rng(0).normal(50, 3, (40, 4))
    (model := method(steps=2)).fit(datasets.load(vectors), batch_size=4, verbose=0)
    model.save_weights(tmp_path / "a.weights.h5")
    model.save(tmp_path / "a.keras")
    for name in ("a.weights.h5", "a.keras"):
        (fresh := method(steps=2)).load_weights(tmp_path / name)
        np.testing.assert_array_equal(fresh.encode(vectors), model.encode(vectors))


def test_the_advice_for_weights_without_their_scaling_works(tmp_path):
    model = models.AdaGVAE(preprocessing=SOURCE.preprocessing)
    model.ready()
    keras.saving.save_weights(model, path := tmp_path / "a.weights.h5")
    with pytest.raises(UsageError, match=r"preprocessing=source\.preprocessing"):
        models.AdaGVAE().load_weights(path)
    (fresh := models.AdaGVAE(preprocessing=SOURCE.preprocessing)).load_weights(path)
    np.testing.assert_equal(fresh.get_weights(), model.get_weights())


def test_the_documented_subclass_keeps_its_parents_contrastive_start():
    page = (TESTS.parent / "docs" / "python.md").read_text()
    exec(re.search(r"(?s)```python\n([^`]*class WithCapacity.*?)```", page)[1], found := {})
    batch, losses = keras.tree.map_structure(tf.constant, datasets.batches(SOURCE).at(0)), []
    for method in (found["WithCapacity"], models.AdaGVAE):
        options = {"capacity": 0} if method is not models.AdaGVAE else {}
        model = method(**options, contrastive_steps=9, seed=0, preprocessing=SOURCE.preprocessing)
        losses.append(model(batch, training=True))
    assert float(losses[0]["loss"]) == pytest.approx(float(losses[1]["loss"]))
    assert losses[0]["loss"] > -2 * losses[0]["elbo"]


def test_importing_after_keras_is_quiet():
    script = "import os, warnings; del os.environ['TF_ENABLE_ONEDNN_OPTS']; import keras\n"
    python("-c", script + "warnings.simplefilter('error'); import kerasgroup")


@pytest.mark.parametrize(("written", "expected"), [("torch", None), ("tensorflow", "jax")])
def test_keras_json_is_respected_without_tensorflow(written, expected, tmp_path, monkeypatch):
    (tmp_path / "keras.json").write_text(json.dumps({"backend": written}))
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    script = "import os, kerasgroup; print(os.environ.get('KERAS_BACKEND'))"
    assert python("-c", without("tensorflow") + script).strip() == str(expected)


def test_only_a_command_tunes_the_allocator(finished_run, tmp_path, monkeypatch):
    # A Dask cluster in an earlier test leaves this set, which counts as the user's own tuning.
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    arguments = ["kerasgroup", "encode", f"--run={finished_run.path}", "--out=codes.npz"]
    command = f"import sys, kerasgroup.runners.main as m; sys.argv = {arguments}; m.main()"
    for script, expected in (("import kerasgroup.models", "False"), (command, "True")):
        script = f"{SPY_ON_MALLOPT}\n{script}\nprint(bool(calls))"
        assert python("-c", script, backend="jax", cwd=tmp_path).split()[-1] == expected


def test_a_users_own_encoder_gets_all_cores(tmp_path):
    (tmp_path / "own.py").write_text("""
import keras, kerasgroup

class Own(kerasgroup.models.AdaGVAE):
    def build_encoder(self, shape):
        hidden = keras.layers.Flatten()(inputs := keras.Input(shape))
        return keras.Model(inputs, [keras.layers.Dense(10)(hidden) for _ in range(2)])
""")
    script = """
import kerasgroup, tensorflow as tf
from kerasgroup.training import loop
kerasgroup.utils.environment.usable_cores = lambda: 2
loop.fit = lambda *_: exit(print(tf.config.threading.get_intra_op_parallelism_threads()))
kerasgroup.workflows.train("sprites", "{0}", method="{0}", owns_process=True)
"""
    for method, threads in (("own:Own", "0"), ("ada_gvae", "1")):
        assert python("-c", script.format(method), cwd=tmp_path).strip() == threads


def test_a_sweeps_worker_keeps_one_copy_of_the_data(tmp_path):
    worker, tables = session.Trainer(), []
    gc.disable()
    try:
        for beta in (1, 2):
            given = {"beta": beta, "steps": 1, "data_on_device": True}
            own = session.Session(Run(tmp_path / str(beta)), SOURCE, "gvae", None, given)
            with worker.completed([own]) as finished:
                tables.append(weakref.ref(finished[0].resident.variables[0].value))
        assert [table() is not None for table in tables] == [False, True]
    finally:
        gc.enable()


def test_pytorch_seeds_are_unrelated_and_reasoning_keeps_to_its_device():
    script = """
import kerasgroup, keras, numpy as np, torch
from kerasgroup.evaluation.reasoning.wren import Configuration, WReN
zeros = torch.zeros(1, 50)
layers = [kerasgroup.layers.GaussianSampling(seed) for seed in range(4)]
print(len({float(layer((zeros, zeros)).sum()) for layer in layers for _ in range(4)}))
with keras.device("meta"):
    print(WReN(Configuration(), 0)(torch.zeros(2, 14, 5, device="meta")).device)
"""
    assert python("-c", script, backend="torch").split() == ["16", "meta"]


def test_one_device_of_tensorflow_hides_the_other_gpus(monkeypatch):
    visible = []
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: ["first", "second"])
    monkeypatch.setattr(tf.config, "set_visible_devices", lambda gpus, kind: visible.extend(gpus))
    assert backend.active.devices(1).names == ["GPU:0"]
    assert visible == ["first"]


def test_the_docs_do_not_promise_the_same_noise_under_xla():
    def draw():
        return tf.random.stateless_normal((4,), (1, 0))

    assert not np.allclose(draw(), tf.function(draw, jit_compile=True)())
    assert "XLA draws other noise" in (TESTS.parent / "docs" / "devices.md").read_text()


def cluster(**options):
    return distributed.LocalCluster(
        host="127.0.0.1", dashboard_address=None, threads_per_worker=1, **options
    )


def test_dask_workers_each_take_one_gpu_and_only_what_they_need_of_it():
    def variables(_):
        import os
        import time

        time.sleep(0.5)
        return os.environ["CUDA_VISIBLE_DEVICES"], os.environ.get("TF_FORCE_GPU_ALLOW_GROWTH")

    with cluster(n_workers=2, env={"CUDA_VISIBLE_DEVICES": "3,5"}) as workers:
        found = {
            each for _, each in pools.on_cluster(variables, range(6), workers.scheduler_address)
        }
    assert found == {("3", "true"), ("5", "true")}


def test_data_that_would_get_a_dask_worker_killed_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((5000, 64, 64, 3), np.uint8))
    options = {"data": tmp_path / "a.npy", "methods": "sparse_motion", "steps": 1}
    with (
        cluster(n_workers=1, memory_limit="1GB") as workers,
        pytest.raises(UsageError, match="--memory-limit=0"),
    ):
        workflows.sweep(tmp_path / "out", scheduler=workers.scheduler_address, **options)


def test_requirements_and_the_toolchain_are_those_that_work():
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    # The first to read LOKY_MAX_MEMORY_LEAK_SIZE, and one that opens titles in any encoding.
    assert {"loky>=3.7", "av>=19.2"} <= set(project["dependencies"])
    assert (
        "@rules_python//python/runtime_env_toolchains:all"
        in (TESTS.parent / ".bazelrc").read_text()
    )
