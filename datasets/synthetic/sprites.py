"""`sprites`: the full grid of dSprites (Matthey et al., 2017), redrawn from its geometry."""

import numpy as np

from kerasgroup.datasets.grid import FactorGrid
from kerasgroup.datasets.sources import RenderedSource
from kerasgroup.preprocessing import Preprocessing

_SIDE = 64
_VERTICES = 100


def _outlines() -> np.ndarray:
    """Square, ellipse and heart at scale 1, as x + iy in pixels with y pointing down."""
    t = 2 * np.pi * np.arange(_VERTICES) / _VERTICES
    square = 9.6 * np.repeat([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j], _VERTICES // 4)
    ellipse = 12.768 * np.cos(t) + 7.218j * np.sin(t)
    lobes = 13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t)
    heart = 9.6 * np.sin(t) ** 3 - 1j * (1.44 + 0.662 * lobes)
    return np.stack([square, ellipse, heart])


def _fill(polygons: np.ndarray) -> np.ndarray:
    """Images with 1 where a pixel's centre lies inside the polygon, by scan lines."""
    starts = polygons.ravel()
    ends = np.roll(polygons, -1, axis=1).ravel()
    start_rows = np.ceil(starts.imag - 0.5).astype(np.int64)
    end_rows = np.ceil(ends.imag - 0.5).astype(np.int64)
    crossed = np.abs(end_rows - start_rows)
    edges = np.repeat(np.arange(len(starts)), crossed)
    rank_in_edge = np.arange(len(edges)) - (np.cumsum(crossed) - crossed)[edges]
    rows = np.minimum(start_rows, end_rows)[edges] + rank_in_edge
    origin = starts[edges]
    direction = ends[edges] - starts[edges]
    x = origin.real + (rows + 0.5 - origin.imag) * direction.real / direction.imag
    columns = np.ceil(x - 0.5).astype(np.int64)
    # Each row crosses an outline an even number of times, so over all pixels laid end to end
    # the crossings cut runs that are alternately outside and inside.
    crossings = np.sort((edges // _VERTICES * _SIDE + rows) * _SIDE + columns)
    runs = np.diff(crossings, prepend=0, append=len(polygons) * _SIDE * _SIDE)
    pixels = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs)
    return pixels.reshape(len(polygons), _SIDE, _SIDE, 1)


class Sprites(RenderedSource):
    """737,280 images of one white shape, with pixel values 0 and 1."""

    name = "sprites"
    factor_names = ("shape", "scale", "orientation", "position_x", "position_y")
    grid = FactorGrid((3, 6, 40, 32, 32))
    preprocessing = Preprocessing((_SIDE, _SIDE, 1), "binary")
    _OUTLINES = _outlines()

    def render(self, factors: np.ndarray) -> np.ndarray:
        shape, scale, orientation, x, y = factors.T
        # 39 steps, not 40: in dSprites the last orientation repeats the first.
        pose = (0.5 + 0.1 * scale) * np.exp(-2j * np.pi * orientation / 39)
        centre = (16 + 32 * x / 31) + 1j * (16 + 32 * y / 31)
        return _fill(self._OUTLINES[shape] * pose[:, None] + centre[:, None])
