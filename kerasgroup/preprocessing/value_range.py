"""The values that count as black and as white in images that are not 8-bit."""

import math

import numpy as np

from kerasgroup.errors import UsageError

Range = tuple[float, float]

# In these, it is known which value an 8-bit picture's white stands for.
CONVENTIONAL: tuple[Range, ...] = ((0.0, 1.0), (-1.0, 1.0), (0.0, 255.0), (0.0, 65535.0))
_SAMPLED_VALUES = 1 << 21
_LEAST_SAMPLED_IMAGES = 16
# A gap of this share of the range so far parts a stray value from the rest.
_GAP = 0.5
_LEAST_FLOAT32_STEPS = 64


def sampled_rows(count: int, values_each: int) -> np.ndarray:
    wanted = max(_LEAST_SAMPLED_IMAGES, _SAMPLED_VALUES // values_each)
    return np.linspace(0, count - 1, min(count, wanted), dtype=int)


def _usual_peak(images: np.ndarray, speck: int) -> float:
    """The brightest patch of most images, leaving out specks and pixels that never change."""
    from scipy import ndimage

    is_stuck = (images == images[0]).all(axis=0)
    if not is_stuck.all():
        images = np.where(is_stuck, np.median(images[:, ~is_stuck]), images)
    patches = ndimage.minimum_filter(images, (1, speck + 1, speck + 1, 1))
    return float(np.quantile(patches.max(axis=(1, 2, 3)), 0.9, method="lower"))


def _last_before_a_gap(values: np.ndarray, low: float, high: float) -> float:
    chain = np.append(high, np.unique(values[values > high]))
    is_gap = np.diff(chain) > _GAP * (chain[:-1] - low)
    return float(chain[np.argmax(np.append(is_gap, True))])


def estimate(sample: np.ndarray, zoom: float = 1.0) -> Range:
    """All values of a sample of images, but for hot pixels, dropped frames and the like.

    A percentile would clip a small object as readily as a hot pixel. An object differs in that it
    covers a patch which moves, or in that values lead up to its own without a gap.

    Args:
        sample: of shape (n, height, width, channels).
        zoom: how much the images were enlarged, and with them any hot pixel.
    """
    speck = math.ceil(2 * max(zoom, 1))
    low = -_usual_peak(-sample, speck)
    high = _usual_peak(sample, speck)
    if low < high:
        high = _last_before_a_gap(sample, low, high)
        low = -_last_before_a_gap(-sample, -high, -low)
    else:
        low = float(sample.min())
        high = float(sample.max())
    for black, white in CONVENTIONAL:
        if black <= low and high <= white and high - low >= (white - black) / 2:
            return black, white
    if low == high:
        return low, low + max(1.0, abs(low))
    if high - low < _LEAST_FLOAT32_STEPS * np.spacing(np.float32(max(-low, high))):
        raise UsageError(
            f"The images' values, {low:.10g} to {high:.10g}, differ too little for their size to "
            "be told apart in float32. Subtract their offset."
        )
    return low, high
