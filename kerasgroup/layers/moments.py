"""Image moments: how much of a map there is, where, and in what shape and colour."""

from typing import NamedTuple

import numpy as np
from keras import ops

from kerasgroup.backend import Tensor

_TINY = 1e-6


class Moments(NamedTuple):
    """Of k maps in each of n images, with coordinates from -1 to 1.

    Attributes:
        mass: (n, k), the share of the image that a map covers.
        centre: (n, k, 2), x to the right and y down.
        spread: (n, k), the mean squared distance from the centre.
        elongation: (n, k, 2), 0 for a disc, and for a line at angle a (cos 2a, sin 2a).
        colour: (n, k, channels), the mean under the map.
    """

    mass: Tensor
    centre: Tensor
    spread: Tensor
    elongation: Tensor
    colour: Tensor


def of_maps(maps: Tensor, images: Tensor) -> Moments:
    """From maps of shape (n, side, side, k), and images of the same side."""
    side = maps.shape[1]
    y, x = (np.indices((side, side), np.float32).reshape(2, -1) + 0.5) * 2 / side - 1
    powers = np.stack([np.ones_like(x), x, y, x * x + y * y, x * x - y * y, 2 * x * y], axis=1)
    rows = ops.transpose(ops.reshape(maps, (-1, side * side, maps.shape[-1])), (0, 2, 1))
    rows = rows / side**2
    sums = ops.matmul(rows, powers)
    mass = sums[..., :1] + _TINY
    _, x, y, squares, difference, product = ops.unstack(sums / mass, axis=-1)
    # A pixel's own spread keeps this above zero.
    spread = ops.relu(squares - x * x - y * y) + (2 / side) ** 2 / 6
    elongation = ops.stack([difference - x * x + y * y, product - 2 * x * y], axis=-1)
    colour = ops.matmul(rows, ops.reshape(images, (-1, side * side, images.shape[-1]))) / mass
    centre = ops.stack([x, y], axis=-1)
    return Moments(mass[..., 0], centre, spread, elongation / spread[..., None], colour)
