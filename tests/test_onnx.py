"""ONNX files against the models that they came from."""

import json

import keras
import numpy as np
import onnxruntime
import pytest
from support import everything, python, sensor_log, small_grid, without, write_video
from test_excerpts import decoded, moving_square

from kerasgroup import datasets, models, workflows
from kerasgroup.errors import UsageError
from kerasgroup.export import export
from kerasgroup.preprocessing import Preprocessing

IMAGES, _ = small_grid()


def exported(model, folder):
    model.ready()
    model.save(folder / "model.keras")
    session = onnxruntime.InferenceSession(export(folder / "model.keras", folder / "model.onnx"))
    return lambda **inputs: session.run(["mean"], inputs)[0]


@pytest.mark.parametrize("method", models.METHODS)
def test_every_method_converts(method, tmp_path):
    small = {"discriminator_units": 4} if method == "factor_vae" else {}
    preset = "fast" if method == "ada_gvae" else None
    model = models.create(method, preset, seed=0, preprocessing=Preprocessing((8, 8, 3)), **small)
    found = exported(model, tmp_path)(images=IMAGES)
    np.testing.assert_allclose(found, model.encode(IMAGES), atol=1e-4)
    assert np.ptp(found, axis=0).max() > 1e-2


@pytest.mark.parametrize(
    "scaling",
    [
        Preprocessing((12, 16, 3), proportions=2),
        Preprocessing((12, 16, 1), "binary", proportions=1),
        Preprocessing((12, 16, 2), value_range=(-5, 300), proportions=1.5),
    ],
)
def test_frames_of_any_size_get_the_codes_of_encode(scaling, tmp_path):
    model = models.AdaGVAE(seed=0, preprocessing=scaling)
    run = exported(model, tmp_path)
    rng = np.random.default_rng(0)
    for height, width in [(12, 16), (3, 5), *rng.integers(5, 90, (6, 2))]:
        for channels in (2,) if scaling.value_range else (1, 3):
            frames = rng.integers(256, size=(3, height, width, channels)).astype(scaling.dtype)
            if height > 4:
                np.testing.assert_allclose(run(images=frames), model.encode(frames), atol=1e-5)
            assert run(images=frames).shape == (3, 10)
    with pytest.raises(Exception, match=r"grey_or_RGB|invalid dimensions"):
        run(images=np.zeros((1, 9, 9, 4), scaling.dtype))


@pytest.mark.parametrize("offset", [0, 1e8])
def test_vectors_are_scaled_inside(offset, tmp_path):
    vectors = everything(sensor_log(50)[0]).astype(float) + offset
    scaling = datasets.load(vectors).preprocessing
    model = models.SparseMotion(seed=0, preprocessing=scaling)
    found = exported(model, tmp_path)(vectors=vectors.astype(scaling.dtype))
    np.testing.assert_allclose(found, model.encode(vectors), atol=1e-5)


@pytest.mark.usefixtures("unpublished")
def test_onnx_runtime_alone_gives_a_videos_codes(tmp_path):
    large = moving_square(60).repeat(3, 1).repeat(3, 2)
    video = write_video(tmp_path / "clip.mp4", large, codec=("libx264", "yuv420p"))
    run = workflows.train(video, tmp_path / "run", steps=2, batch_size=8, image_size=32)
    workflows.export(run, tmp_path / "model.onnx")
    np.save(tmp_path / "frames.npy", decoded(video))
    script = """
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
np.save("codes.npy", session.run(["mean"], {"images": np.load("frames.npy")})[0])
print(session.get_modelmeta().custom_metadata_map["kerasgroup"])
"""
    hidden = without("tensorflow", "keras", "kerasgroup", "onnx")
    assert json.loads(python("-c", hidden + script, cwd=tmp_path))["step"] == 2
    expected = workflows.encode(run)
    errors = np.abs(np.load(tmp_path / "codes.npy") - expected).max(axis=0)
    assert expected.std(axis=0).max() > 0.5 and (errors <= 0.01 * expected.std(axis=0)).all()


def test_only_our_own_file_is_replaced_and_mistakes_are_named(command, tmp_path):
    for _ in range(2):
        assert "Wrote a.onnx" in command("export", "--run=run", "--format=onnx", "--out=a.onnx")
    (tmp_path / "mine.onnx").write_text("mine")
    for flags, message in {
        "--out=mine.onnx": "did not write",
        "--format=onnx --out=folder": r"must end in \.onnx",
        "--format=tflite": "saved_model, onnx",
    }.items():
        with pytest.raises(SystemExit, match=message):
            command("export", "--run=run", *flags.split())


def test_an_operation_that_onnx_lacks_is_named(tmp_path):
    inputs = keras.Input((3,))
    heads = [keras.layers.Dense(10)(keras.ops.erfinv(inputs)) for _ in range(2)]
    scaling = Preprocessing((3,), "vector", (0,) * 3, (1,) * 3)
    with pytest.raises(UsageError, match="no counterpart of Erfinv"):
        exported(
            models.AdaGVAE(encoder=keras.Model(inputs, heads), preprocessing=scaling), tmp_path
        )
    assert not (tmp_path / "model.onnx").exists()
