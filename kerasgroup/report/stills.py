"""The frames that a page of signals holds: chosen and compressed to fit its size."""

import io
from collections.abc import Iterable

import numpy as np
from PIL import Image

from kerasgroup.datasets import Source
from kerasgroup.datasets.readers import previews
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.report.page import base64_of
from kerasgroup.utils import progress

MOST = 2000
MOST_CHANNELS = 60
_BYTES = 9_000_000
_QUALITIES = (80, 65, 50, 35, 20)
# A JPEG of a real scene takes about this many bytes for a square of its longer side.
_BYTES_A_PIXEL = 0.06
_LONGEST_SIDE = 560


def choose(codes: np.ndarray, wanted: Iterable[int]) -> np.ndarray:
    """The wanted rows, and others: half evenly in time, and half where the codes move."""
    if len(codes) <= MOST:
        return np.arange(len(codes))
    way = np.cumsum(np.linalg.norm(np.diff(codes, axis=0, prepend=codes[:1]), axis=1), dtype=float)
    pace = np.linspace(0, 1, len(codes)) + way / (way[-1] or 1)
    spread = np.searchsorted(pace, np.linspace(0, pace[-1], MOST)).clip(max=len(codes) - 1)
    return np.unique([*spread, *wanted])


def _jpeg(image: Image.Image, most_bytes: int) -> bytes:
    for quality in _QUALITIES:
        image.save(stream := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        if stream.tell() <= most_bytes:
            return stream.getvalue()
    return _jpeg(image.reduce(2), most_bytes)


def pictures(source: Source, rows: np.ndarray, model: Preprocessing) -> list[str]:
    """As addresses that hold their content."""
    share = _BYTES // len(rows)
    side = min(_LONGEST_SIDE, int((share / _BYTES_A_PIXEL) ** 0.5))
    frames = previews.of(source, rows, model, side)
    shown = progress.bar("Pictures", len(rows), "frame", iterable=frames, leave=False)
    contents = (_jpeg(Image.fromarray(frame), share) for frame in shown)
    return [f"data:image/jpeg;base64,{base64_of(content)}" for content in contents]


def readings(source: Source, rows: np.ndarray) -> list[list[str]]:
    """The values of the first channels, for a source of vectors."""
    digits = 12 if source.preprocessing.needs_float64 else 6
    vectors = source.observations(rows)[:, :MOST_CHANNELS].tolist()
    return [[f"{value:.{digits}g}" for value in vector] for vector in vectors]
