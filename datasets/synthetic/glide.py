"""`glide`: a built-in recording of one ellipse, whose six factors change smoothly."""

import re

import numpy as np

from kerasgroup.datasets.sources import ArraySource
from kerasgroup.errors import MAX_SEED, UsageError, check_integer

FACTOR_NAMES = ("x", "y", "size", "angle", "hue", "light")
_SIDE = 64
_FRAMES = 3000
_MOST_FRAMES = 100_000
_MOVE_FRAMES = (10, 30)
_REST_FRAMES = (10, 50)
# The standard deviation of the sensor's noise, in grey levels.
_NOISE = 3.0
_FRAMES_A_BLOCK = 256


def gliding_factors(frames: int, count: int, seed: int, slowdown: int = 1) -> np.ndarray:
    """Independent paths in 0..1, of shape (frames, count). Each rests and glides by turns."""
    times = np.arange(frames) / slowdown
    paths = [_path(times, np.random.default_rng([seed, factor])) for factor in range(count)]
    return np.stack(paths, axis=1)


def _path(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    lead = rng.random()
    turns = int(times[-1]) // (_MOVE_FRAMES[0] + _REST_FRAMES[0]) + 3
    # A row a turn, so that a longer recording starts as a shorter one does.
    lowest, highest = np.transpose([_MOVE_FRAMES, _REST_FRAMES, (0, 1)])
    moves, rests, targets = rng.uniform(lowest, highest, (turns, 3)).T
    starts = np.append(0, np.cumsum(moves + rests)) - lead * (moves[0] + rests[0])
    turn = np.searchsorted(starts, times, side="right") - 1
    share = np.clip((times - starts[turn]) / moves[turn], 0, 1)
    return targets[turn] + (targets[turn + 1] - targets[turn]) * share**2 * (3 - 2 * share)


def ellipse_coverage(
    x: np.ndarray, y: np.ndarray, radius: np.ndarray, angle: np.ndarray, aspect: float = 0.5
) -> np.ndarray:
    """How much of each pixel an ellipse covers, of shape (n, 64, 64, 1). Lengths are in pixels."""
    x, y, radius, angle = (each.astype(np.float32)[:, None, None] for each in (x, y, radius, angle))
    centres = np.arange(_SIDE, dtype=np.float32) + 0.5
    right = centres - x
    down = centres[:, None] - y
    along = right * np.cos(angle) + down * np.sin(angle)
    across = (down * np.cos(angle) - right * np.sin(angle)) / aspect
    reach = np.hypot(along, across) + 1e-6
    # Over its slope, the distance in the circle's units becomes one in pixels.
    slope = np.hypot(along, across / aspect) / reach + 1e-6
    return np.clip(0.5 + (radius - reach) / slope, 0, 1)[..., None]


def with_sensor_noise(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From values in 0..1 to uint8."""
    noisy = 255 * images + _NOISE * rng.standard_normal(images.shape, np.float32)
    return np.rint(noisy).clip(0, 255).astype(np.uint8)


def _render(factors: np.ndarray) -> np.ndarray:
    x, y, size, angle, hue, light = factors.astype(np.float32).T
    covered = ellipse_coverage(14 + 36 * x, 14 + 36 * y, 7 + 6 * size, np.radians(120 * angle - 60))
    channels = [0.95 - 0.75 * hue, 0.35 + 0.5 * np.sin(0.8 * np.pi * hue), 0.2 + 0.75 * hue]
    colour = np.stack(channels, axis=1)[:, None, None]
    background = (0.1 + 0.25 * light)[:, None, None, None]
    return background + covered * (colour - background)


class Glide(ArraySource):
    """Frames of 64x64x3 with sensor noise. The factors, each in 0..1, are `FACTOR_NAMES`.

    Args:
        frames: the length of the recording.
        seed: decides the paths and the noise.
        slowdown: how many times slower everything moves.
    """

    def __init__(self, frames: int = _FRAMES, seed: int = 0, slowdown: int = 1) -> None:
        check_integer("frames", frames, 2, _MOST_FRAMES)
        check_integer("seed", seed, 0, MAX_SEED)
        check_integer("slowdown", slowdown)
        factors = gliding_factors(frames, len(FACTOR_NAMES), seed, slowdown)
        rng = np.random.default_rng([seed, len(FACTOR_NAMES)])
        images = np.empty((frames, _SIDE, _SIDE, 3), np.uint8)
        for start in range(0, frames, _FRAMES_A_BLOCK):
            block = slice(start, start + _FRAMES_A_BLOCK)
            images[block] = with_sensor_noise(_render(factors[block]), rng)
        given = {"frames": (frames, _FRAMES), "seed": (seed, 0), "slowdown": (slowdown, 1)}
        options = ",".join(f"{key}={own}" for key, (own, usual) in given.items() if own != usual)
        name = f"glide:{options}" if options else "glide"
        super().__init__(images, factors, FACTOR_NAMES, name, clips=np.zeros(frames, int))
        # Processors round sines differently, which would change a digest of the pixels.
        vars(self)["fingerprint"] = f"built-in:{name}"

    @classmethod
    def named(cls, name: str) -> "Glide":
        """From `glide`, or a name with options such as `glide:seed=1,frames=1000`."""
        options = {}
        for option in filter(None, name.lower().partition(":")[2].split(",")):
            if not (found := re.fullmatch(r"\s*(frames|seed|slowdown)=([0-9]+)\s*", option)):
                raise UsageError(
                    f"glide takes frames, seed and slowdown, as in glide:seed=1; got {option!r}."
                )
            options[found[1]] = int(found[2])
        return cls(**options)
