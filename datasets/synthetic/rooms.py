"""`rooms`: a look-alike of Shapes3D (Burgess and Kim, 2018), with its factors and sizes."""

import colorsys
import functools

import numpy as np

from kerasgroup.datasets.grid import FactorGrid
from kerasgroup.datasets.sources import RenderedSource
from kerasgroup.datasets.synthetic import room_scene
from kerasgroup.preprocessing import Preprocessing

_SHADES = 64
_SKY_COLOUR = (153, 226, 249)


@functools.cache
def _layout(scale: int, shape: int, orientation: int) -> np.ndarray:
    """Each pixel's index into a palette of surfaces by shades.

    Hues don't move anything, so 480 traced layouts serve all 480,000 images.
    """
    azimuth = np.radians(-30 + 60 * orientation / 14)
    surface, brightness = room_scene.trace(shape, 0.75 + 0.5 * scale / 7, azimuth)
    return (surface * _SHADES + np.rint(brightness * (_SHADES - 1))).astype(np.uint8)


def _colour_ramps() -> np.ndarray:
    """The ten hues and then the sky, each at every shade: (11, shades, 3)."""
    hues = np.rint(255 * np.array([colorsys.hsv_to_rgb(hue / 10, 1, 1) for hue in range(10)]))
    ramps = hues[:, None] * np.arange(_SHADES)[:, None] // (_SHADES - 1)
    return np.concatenate([ramps, np.broadcast_to(_SKY_COLOUR, (1, _SHADES, 3))]).astype(np.uint8)


class Rooms(RenderedSource):
    """480,000 images of one coloured solid in a roofless room."""

    name = "rooms"
    factor_names = ("floor_hue", "wall_hue", "object_hue", "scale", "shape", "orientation")
    grid = FactorGrid((10, 10, 10, 8, 4, 15))
    preprocessing = Preprocessing((room_scene.SIDE, room_scene.SIDE, 3))
    _RAMPS = _colour_ramps()

    def render(self, factors: np.ndarray) -> np.ndarray:
        ramps = np.column_stack([factors[:, :3], np.full(len(factors), len(self._RAMPS) - 1)])
        palettes = self._RAMPS[ramps].reshape(len(factors), 4 * _SHADES, 3)
        images = np.empty((len(factors), room_scene.SIDE**2, 3), np.uint8)
        for image, palette, geometry in zip(images, palettes, factors[:, 3:].tolist(), strict=True):
            palette.take(_layout(*geometry), axis=0, out=image, mode="clip")
        return images.reshape(len(factors), *self.preprocessing.shape)
