"""Keras runs one backend a process, so these tests start others."""

import numpy as np
import onnxruntime
import pytest
from support import TESTS, python, small_grid, without

from kerasgroup import models, workflows
from kerasgroup.evaluation import SavedModelEncoder

OTHERS = ["jax", "torch"]
IMAGES, _ = small_grid()


@pytest.mark.parametrize("backend", OTHERS)
def test_layers_and_objectives(backend):
    files = (
        "test_layers.py",
        "test_objective.py",
        "test_contrastive.py",
        "test_sparse_motion.py",
        "test_stepping.py",
        "test_baselines.py",
        "test_kernels.py",
    )
    arguments = ["-q", "-p", "no:cacheprovider", "-m", "not one_backend", *files]
    assert " passed" in python("-m", "pytest", *arguments, backend=backend, cwd=TESTS)


@pytest.mark.parametrize("backend", OTHERS)
def test_runs_without_tensorflow_resume_exactly_and_travel(
    backend, finished_run, grid_file, tmp_path
):
    script = f"""
import numpy as np, kerasgroup
from kerasgroup.workflows import train, load_model, encode, evaluate
data, options = {str(grid_file)!r}, dict(batch_size=8, backend={backend!r})
train(data, "whole", steps=6, **options)
train(data, "parts", steps=2, **options)
train(data, "parts", steps=6, **options)
np.testing.assert_equal(load_model("whole").get_weights(), load_model("parts").get_weights())
assert np.isfinite(evaluate("whole", metrics="mig,selection_loss", loss_batches=2)["mig"]["score"])
np.savez("codes.npz", own=encode("whole"), foreign=encode({str(finished_run.path)!r}))
"""
    python("-c", without("tensorflow") + script, cwd=tmp_path)
    codes = np.load(tmp_path / "codes.npz")
    np.testing.assert_allclose(codes["foreign"], workflows.encode(finished_run), atol=1e-5)
    loaded = models.load(tmp_path / "whole" / "model.keras")
    np.testing.assert_allclose(loaded.encode(IMAGES), codes["own"], atol=1e-5)

    python("-m", "kerasgroup", "export", "--run=whole", backend=backend, cwd=tmp_path)
    served = SavedModelEncoder(tmp_path / "whole" / "saved_model")(IMAGES)
    np.testing.assert_allclose(served, codes["own"], atol=1e-4)
    graph = (tmp_path / "whole" / "saved_model" / "1" / "saved_model.pb").read_bytes()
    assert b"XlaCallModule" not in graph and b"PyFunc" not in graph
    if backend == "torch":
        python(
            "-m",
            "kerasgroup",
            "export",
            "--run=whole",
            "--format=onnx",
            backend=backend,
            cwd=tmp_path,
        )
    else:
        workflows.export(tmp_path / "whole", format="onnx")
    session = onnxruntime.InferenceSession(tmp_path / "whole" / "model.onnx")
    np.testing.assert_allclose(session.run(None, {"images": IMAGES})[0], codes["own"], atol=1e-4)


def test_importing_help_and_array_scores_need_no_framework(tmp_path):
    script = """
import numpy as np, kerasgroup
from kerasgroup.runners import main
for command in main.COMMANDS:
    sys.argv = ["kerasgroup", command, "--help"]
    main.main()
factors = np.indices((6, 6)).reshape(2, -1).T
np.savez("codes.npz", codes=factors, factors=factors)
sys.argv = ["kerasgroup", "evaluate", "--codes=codes.npz", "--set=train_size=200"]
main.main()
"""
    printed = python("-c", without("keras", "tensorflow", "jax", "torch") + script, cwd=tmp_path)
    assert "--checkpoint_every" in printed
    assert "factor_vae                  1.0000" in printed
