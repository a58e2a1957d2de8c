"""Every signature of the SavedModel against the model that it came from."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from support import python, small_grid, without

from kerasgroup import runs, workflows
from kerasgroup.export import export, signatures
from kerasgroup.losses import contrastive

pytestmark = pytest.mark.usefixtures("undrawn")
IMAGES, FACTORS = small_grid()


def test_all_signatures_work_without_keras_or_kerasgroup(grid_file, tmp_path):
    run = workflows.train(grid_file, tmp_path / "run", steps=150, learning_rate=0.003, beta=0.1)
    np.save(tmp_path / "images.npy", IMAGES)
    script = """
import numpy as np, tensorflow as tf
model, images = tf.saved_model.load("run/saved_model/1"), np.load("images.npy")
served = model.signatures["serving_default"](images=images)
served |= model.signatures["decode"](codes=served["mean"])
np.savez("served.npz", **served, **model.signatures["compare"](first=images, second=images[::-1]))
"""
    python("-c", without("keras", "kerasgroup", "jax") + script, cwd=tmp_path)
    served, model = np.load(tmp_path / "served.npz"), workflows.load_model(run)
    expected = model.posterior(IMAGES) | {"images": model.decode(model.encode(IMAGES))}
    expected["changed"], expected["count"] = model.changed(IMAGES, IMAGES[::-1])
    assert set(served) == set(expected) and expected["changed"].any()
    for name, values in expected.items():
        np.testing.assert_allclose(served[name], values, atol=1e-4)


def write_pictures(folder):
    rng = np.random.default_rng(0)
    folder.mkdir()
    picture = Image.fromarray(rng.integers(256, size=(45, 70, 4), dtype=np.uint8))
    for mode in ("RGB", "RGBA", "L", "LA", "P", "1"):
        picture.convert(mode).save(folder / f"{mode}.png")
    picture.convert("RGB").quantize(4).save(folder / "few.png", bits=2)
    picture.convert("RGB").quantize(4).save(folder / "holed.png", bits=2, transparency=1)
    picture.resize((3, 5)).save(folder / "tiny.png")
    picture.convert("L").save(folder / "grey.jpg")
    Image.fromarray(rng.integers(2**16, size=(9, 30), dtype=np.uint16)).save(folder / "deep.png")
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112], exif.endian = orientation, "<>"[orientation % 2]
        picture.convert("RGB").save(folder / f"turned{orientation}.jpg", exif=exif.tobytes())
    picture.save(folder / "turned.png", exif=exif.tobytes())


@pytest.mark.parametrize("channels", [1, 3])
def test_a_file_sent_as_bytes_gets_the_code_that_encode_gives(channels, tmp_path):
    data = {"images": IMAGES[:, :, :6, :channels], "factors": FACTORS}
    run = workflows.train(data, tmp_path / "run", steps=1)
    write_pictures(tmp_path / "pictures")
    codes = workflows.encode(run, tmp_path / "pictures", tmp_path / "codes.npz")
    names = np.load(tmp_path / "codes.npz")["names"]
    contents = [(tmp_path / "pictures" / name).read_bytes() for name in names]
    model = tf.saved_model.load(str(run.saved_models / "1"))
    served = model.signatures["encode_bytes"](image_bytes=tf.constant(contents))["mean"]
    assert len(np.unique(codes, axis=0)) >= 17
    assert list(names[np.abs(served - codes).max(axis=1) > 1e-6]) == []
    with pytest.raises(tf.errors.InvalidArgumentError):
        model.signatures["encode_bytes"](image_bytes=tf.constant([b"no picture"]))


def test_saved_model_cli_runs_it(finished_run, tmp_path):
    np.save(tmp_path / "images.npy", IMAGES[:3])
    flags = [f"--dir={finished_run.saved_models / '1'}", "--tag_set=serve", "--outdir=out"]
    flags += ["--signature_def=serving_default", "--inputs=images=images.npy"]
    command = [Path(sys.executable).with_name("saved_model_cli"), "run", *flags]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    served = np.load(tmp_path / "out" / "mean.npy")
    np.testing.assert_allclose(served, workflows.encode(finished_run)[:3], atol=1e-4)


def test_versions_appear_whole_and_are_never_replaced(tmp_path, monkeypatch):
    def write(content, destination, method):
        destination.mkdir()
        (destination / "content").write_text(content)
        if content == "fails":
            raise KeyboardInterrupt

    monkeypatch.setattr(signatures, "write", write)
    # As if every export had looked before any other had finished.
    monkeypatch.setattr(runs, "versions", lambda folder: [])
    with pytest.raises(KeyboardInterrupt):
        export("fails", tmp_path)
    with ThreadPoolExecutor(4) as pool:
        written = list(pool.map(export, "abcd", [tmp_path] * 4))
    assert sorted(path.name for path in tmp_path.iterdir()) == list("1234")
    assert [(path / "content").read_text() for path in written] == list("abcd")


def test_compare_follows_a_method_with_a_rule_of_its_own(tmp_path):
    run = workflows.train(IMAGES, tmp_path, method="sparse_contrastive", steps=3, batch_size=8)
    model, served = workflows.load_model(run), tf.saved_model.load(str(run.saved_models / "1"))
    # An export that fell back on the usual rule would differ.
    usual = np.abs(model.encode(IMAGES) - model.encode(IMAGES[::-1])) > contrastive.TOLERANCE
    assert (model.changed(IMAGES, IMAGES[::-1]).mask != usual).any()
    found = served.signatures["compare"](first=IMAGES, second=IMAGES[::-1])["changed"]
    np.testing.assert_array_equal(found, model.changed(IMAGES, IMAGES[::-1]).mask)
