"""Rendered recordings with known factors, beyond the built-in `glide`."""

import numpy as np
from scipy import ndimage

from kerasgroup.datasets import ArraySource
from kerasgroup.datasets.synthetic import glide


def _sequence(observations: np.ndarray, factors: np.ndarray, names: str) -> ArraySource:
    return ArraySource(observations, factors, names.split(), clips=np.zeros(len(factors), int))


def two_objects(frames: int, seed: int) -> ArraySource:
    """A red disc and a blue ellipse, which may pass over each other."""
    factors = glide.gliding_factors(frames, 4, seed)
    images = np.full((frames, 64, 64, 3), 0.15, np.float32)
    objects = zip(np.hsplit(factors, 2), ((0.9, 0.3, 0.2), (0.2, 0.5, 0.9)), (1, 0.6), strict=True)
    for place, colour, aspect in objects:
        x, y = 10 + 44 * place.T
        covered = glide.ellipse_coverage(x, y, np.full(frames, 7), np.zeros(frames), aspect)
        images += covered * (np.array(colour, np.float32) - images)
    noisy = glide.with_sensor_noise(images, np.random.default_rng(seed))
    return _sequence(noisy, factors, "red_x red_y blue_x blue_y")


def sensors(frames: int, seed: int) -> ArraySource:
    """Five factors through one fixed random tanh network, to 20 noisy channels."""
    factors = glide.gliding_factors(frames, 5, seed)
    weights = np.random.default_rng(0)
    hidden = (factors - 0.5) * np.sqrt(12)
    for _ in range(2):
        hidden = np.tanh(hidden @ weights.normal(0, hidden.shape[1] ** -0.5, (hidden.shape[1], 20)))
    noise = np.random.default_rng(seed).normal(0, 0.01, hidden.shape)
    return _sequence((hidden + noise).astype(np.float32), factors, "a b c d e")


def panning(frames: int, seed: int) -> ArraySource:
    """A camera that moves by up to half its view over one fixed texture, as the light drifts."""
    factors = glide.gliding_factors(frames, 3, seed)
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(98, 98, 3)), (3, 3, 0))
    texture = np.float32(0.5 + 0.15 * texture / texture.std())
    images = [
        (0.6 + 0.4 * light) * ndimage.shift(texture, (-32 * y, -32 * x, 0), order=1)[:64, :64]
        for x, y, light in factors
    ]
    noisy = glide.with_sensor_noise(np.array(images, np.float32), np.random.default_rng(seed))
    return _sequence(noisy, factors, "x y light")
