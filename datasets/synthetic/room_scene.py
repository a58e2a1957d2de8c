"""Ray tracing for `rooms`: which surface each pixel shows, and how brightly it is lit.

Vectors are (3, rays) arrays of x (right), y (up) and z (towards the camera).
"""

from collections.abc import Callable

import numpy as np

SIDE = 64
FLOOR, WALL, OBJECT, SKY = range(4)

_ROOM_HALF_WIDTH = 4.5
_WALL_HEIGHT = 2.6
_CAMERA_DISTANCE = 4.2
_CAMERA_HEIGHT = 2.0
_LOOK_AT_HEIGHT = 1.1
_HALF_VIEW = 0.42  # The tangent of half the field of view.
_TO_LIGHT = np.array([[-0.55], [0.7], [0.45]]) / np.linalg.norm([-0.55, 0.7, 0.45])
_UP = np.array([[0.0], [1.0], [0.0]])

# The distances at which each ray enters and leaves a convex solid; NaN or reversed for a miss.
Span = tuple[np.ndarray, np.ndarray]
Solid = Callable[[np.ndarray, np.ndarray, float], np.ndarray]


def _slab(origin: np.ndarray, ray: np.ndarray, low: float, high: float) -> Span:
    near = (low - origin) / ray
    far = (high - origin) / ray
    return np.minimum(near, far), np.maximum(near, far)


def _ball(origin: np.ndarray, ray: np.ndarray, radius: float) -> Span:
    """A sphere about zero; given two coordinates alone, an endless cylinder."""
    a = (ray * ray).sum(0)
    b = (origin * ray).sum(0)
    c = (origin * origin).sum(0) - radius**2
    root = np.sqrt(b * b - a * c)
    return (-b - root) / a, (-b + root) / a


def _entry(*spans: Span) -> np.ndarray:
    """The distance to the intersection of solids, infinite for a miss."""
    near = np.max([span[0] for span in spans], axis=0)
    far = np.min([span[1] for span in spans], axis=0)
    return np.where((near <= far) & (near > 0), near, np.inf)


def _cube(origin: np.ndarray, ray: np.ndarray, size: float) -> np.ndarray:
    half = 0.68 * size
    bounds = [(-half, half), (0, 2 * half), (-half, half)]
    return _entry(*(_slab(origin[axis], ray[axis], *bounds[axis]) for axis in range(3)))


def _cylinder(origin: np.ndarray, ray: np.ndarray, size: float) -> np.ndarray:
    radius = 0.7 * size
    return _entry(_ball(origin[::2], ray[::2], radius), _slab(origin[1], ray[1], 0, 2 * radius))


def _sphere(origin: np.ndarray, ray: np.ndarray, size: float) -> np.ndarray:
    radius = 0.7 * size
    return _entry(_ball(origin - radius * _UP, ray, radius))


def _capsule(origin: np.ndarray, ray: np.ndarray, size: float) -> np.ndarray:
    radius = 0.52 * size
    body = _entry(
        _ball(origin[::2], ray[::2], radius), _slab(origin[1], ray[1], radius, 3 * radius)
    )
    caps = [_entry(_ball(origin - height * radius * _UP, ray, radius)) for height in (1, 3)]
    return np.min([body, *caps], axis=0)


_SOLIDS: tuple[Solid, ...] = (_cube, _cylinder, _sphere, _capsule)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=0)


def _camera(azimuth: float) -> tuple[np.ndarray, np.ndarray]:
    """The camera's position, and a unit ray through the centre of each pixel."""
    outward = np.array([[np.sin(azimuth)], [0.0], [np.cos(azimuth)]])
    eye = _CAMERA_DISTANCE * outward + _CAMERA_HEIGHT * _UP
    forward = _unit(_LOOK_AT_HEIGHT * _UP - eye)
    right = _unit(np.cross(forward, _UP, axis=0))
    down = np.cross(forward, right, axis=0)
    y, x = ((np.indices((SIDE, SIDE)).reshape(2, -1) + 0.5) * 2 / SIDE - 1) * _HALF_VIEW
    return eye, _unit(forward + x * right + y * down)


def _normals(solid: Solid, eye: np.ndarray, rays: np.ndarray, size: float) -> np.ndarray:
    """Surface normals from the hits of three nearby rays, which serves any solid."""
    nudges = 1e-6 * np.eye(3)[:, :, None]
    here, beside, above = (
        start + solid(start, rays, size) * rays for start in (eye, eye + nudges[0], eye + nudges[1])
    )
    return np.nan_to_num(_unit(np.cross(beside - here, above - here, axis=0)))


def trace(shape: int, size: float, azimuth: float) -> tuple[np.ndarray, np.ndarray]:
    """The surface and the brightness (0..1) of each pixel, in row order."""
    solid = _SOLIDS[shape]
    eye, rays = _camera(azimuth)
    with np.errstate(divide="ignore", invalid="ignore"):
        _, (to_side, to_back) = _slab(eye[::2], rays[::2], -_ROOM_HALF_WIDTH, _ROOM_HALF_WIDTH)
        to_floor = np.where(rays[1] < 0, -eye[1] / rays[1], np.inf)
        distances = np.stack([to_floor, np.minimum(to_side, to_back), solid(eye, rays, size)])
        surface = distances.argmin(axis=0)
        points = eye + distances.min(axis=0) * rays
        floor, wall, on_object = (surface == part for part in (FLOOR, WALL, OBJECT))

        brightness = np.ones(SIDE * SIDE)
        shadowed = np.isfinite(solid(points[:, floor], _TO_LIGHT, size))
        brightness[floor] = np.where(shadowed, 0.45, 0.95)
        panels = 0.02 * np.sin(5 * (points[0] + points[2])) * np.sin(5 * points[1])
        facing = np.where(to_back < to_side, 0.84, np.where(points[0] > 0, 0.74, 0.62))
        brightness[wall] = (facing + panels)[wall]
        normals = _normals(solid, eye, rays[:, on_object], size)
        sunlight = np.maximum((normals * _TO_LIGHT).sum(0), 0)
        headlight = np.abs((normals * rays[:, on_object]).sum(0))
        brightness[on_object] = np.minimum(0.3 + 0.5 * sunlight + 0.3 * headlight, 1)
    surface[wall & (points[1] > _WALL_HEIGHT)] = SKY
    return surface, brightness
