"""Small data and helpers for the tests."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kerasgroup
from kerasgroup.datasets.synthetic import glide

TESTS = Path(__file__).parent
INPUTS = TESTS / "fixtures" / "inputs"
SPOT = np.load(INPUTS / "spot.npy")
MARKUP = "</script><img src=x onerror=alert(1)>$_{$"
# Genuine data that may not be redistributed. Tests that need it skip where it is absent.
REAL_DATA = Path(os.environ.get("KERASGROUP_TEST_DATA", TESTS.parent.parent / "shared" / "data"))


def real_data(name):
    if not (REAL_DATA / name).exists():
        pytest.skip(f"{name} is not under KERASGROUP_TEST_DATA")
    return REAL_DATA / name


def full_grid(*sizes):
    return np.indices(sizes).reshape(len(sizes), -1).T


def small_grid():
    """60 colour images of 8x8 pixels: a square's x and y, and its shade."""
    factors = full_grid(5, 4, 3)
    images = np.zeros((len(factors), 8, 8, 3), np.uint8)
    for image, (x, y, shade) in zip(images, factors, strict=True):
        image[y : y + 3, x : x + 3] = (250, 40 + 100 * shade, 30)
    return images, factors


def small_source():
    return kerasgroup.datasets.load(*small_grid())


def factor_source(*sizes):
    """A grid whose observations are its factors, so that any code can be written down."""
    return kerasgroup.datasets.load(full_grid(*sizes).astype(np.float32), full_grid(*sizes))


def sensor_log(frames):
    """Three gliding factors through a nonlinear map to twelve channels; and those factors."""
    factors = glide.gliding_factors(frames, 3, seed=0)
    channels = np.tanh((factors - 0.5) @ np.random.default_rng(0).normal(0, 2, (3, 12)))
    return kerasgroup.datasets.load(channels.astype(np.float32)), factors


def add_video(container, frames, codec="libx264", stored="yuv444p"):
    stream = container.add_stream(codec, 30, options={"crf": "8"} if codec == "libx264" else {})
    stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
    stream.codec_context.pix_fmt = stored
    return stream


def encode_video(stream, frames, times=None):
    """The packets of frames that are grey, RGB or RGBA, in 8 or 16 bits."""
    import av

    formats = {2: ("gray", "gray16le"), 3: ("rgb24", "rgb48le"), 4: ("rgba", "rgba64le")}
    given = formats[frames.shape[3] if frames.ndim == 4 else 2][frames.dtype.itemsize - 1]
    for index, values in enumerate(frames):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(values), given)
        frame.pts = index if times is None else int(times[index])
        yield from stream.encode(frame)
    yield from stream.encode()


def write_video(
    path, frames, rotation=0, mirror=False, times=None, codec=("libx264", "yuv444p"), **options
):
    import av

    with av.open(str(path), "w", options=options) as container:
        stream = add_video(container, frames, *codec)
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        container.mux(list(encode_video(stream, frames, times)))
    return path


def write_images(folder, images, pattern="{}.png"):
    from PIL import Image

    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / pattern.format(number))
    return folder


def everything(source):
    return source.observations(np.arange(len(source)))


def seen(source):
    """All observations as a network gets them."""
    return source.preprocessing.scaled(everything(source))


def served(run, signature="serving_default", **inputs):
    """The codes from a run's newest SavedModel."""
    import tensorflow as tf

    model = tf.saved_model.load(str(sorted(run.saved_models.iterdir())[-1]))
    tensors = {name: tf.constant(values) for name, values in inputs.items()}
    return model.signatures[signature](**tensors)["mean"].numpy()


def served_files(run, *paths):
    return served(run, "encode_bytes", image_bytes=[path.read_bytes() for path in paths])


def python(*arguments, backend=None, cwd=None):
    """Runs Python in a new process, which must succeed, and returns what it printed."""
    environment = dict(os.environ)
    if backend:
        environment["KERAS_BACKEND"] = backend
    if backend == "jax":
        # The older emitters compile these tiny programs in half the time.
        environment["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def without(*packages):
    """Python source that makes packages look as if they were not installed."""
    return f"""
import sys
class Hiding:
    def __init__(self, finder):
        self.finder = finder
    def find_spec(self, name, *where):
        return None if name in {packages!r} else self.finder.find_spec(name, *where)
    def __getattr__(self, name):
        return getattr(self.finder, name)
sys.meta_path[:] = map(Hiding, sys.meta_path)
"""
