"""Small data and helpers for the tests."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kerasgroup

TESTS = Path(__file__).parent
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
    factors = kerasgroup.datasets.glide.gliding_factors(frames, 3, seed=0)
    channels = np.tanh((factors - 0.5) @ np.random.default_rng(0).normal(0, 2, (3, 12)))
    return kerasgroup.datasets.load(channels.astype(np.float32)), factors


def write_video(path, frames, rotation=0, **options):
    import av

    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", 30, options={"crf": "8"})
        stream.height, stream.width = frames.shape[1:3]
        stream.pix_fmt = "yuv444p"
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def write_images(folder, images, pattern="{}.png"):
    from PIL import Image

    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / pattern.format(number))
    return folder


def everything(source):
    return source.observations(np.arange(len(source)))


def python(*arguments, backend=None, cwd=None):
    """Runs Python in a new process, which must succeed, and returns what it printed."""
    environment = os.environ | {"PYTHONPATH": str(TESTS)}
    if backend:
        environment["KERAS_BACKEND"] = backend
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
