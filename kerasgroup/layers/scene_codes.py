"""Candidate codes of a filmed scene: where things are, how large, and what they look like."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from kerasgroup import backend, replicas
from kerasgroup.backend import Tensor
from kerasgroup.layers import moments
from kerasgroup.layers.foreground import SIDE, Foreground, Separated, shrunk
from kerasgroup.layers.perceptron import Perceptron, dense
from kerasgroup.layers.strided import Shrink

_PARTS = 4
_PLACES = 6
FREE = 8
# What each candidate measures. Those of one kind may later be mixed, and no others.
KINDS = ("x", "y", "size", *("x", "y") * _PARTS, *("place",) * _PLACES, *("free",) * FREE)
# The first three are those of the whole foreground.
WHOLE = 3
_THUMBNAIL_SIDE = 8
# Under this share of its usual area, the foreground counts as absent.
_ABSENT = 0.05
# Gains have to cross an order of magnitude at a rate chosen for the rest of the network.
_GAIN_SPEED = 6.0
# With more, position alone would tell all frames apart, and no subtler factor would be learned.
_LARGEST_GAIN = 2.0
_PLACE_COST = 0.1
_THUMBNAIL_COST = 0.3
_LOOK_COST = 0.02

Noise = Callable[[str, Tensor], Tensor]


class Candidates(NamedTuple):
    """What an encoder offers for n observations.

    Attributes:
        codes: of shape (n, candidates).
        cost: a penalty that steers training toward the simplest codes.
        look: the whole foreground's elongation and colour, for the free codes to keep.
    """

    codes: Tensor
    cost: Tensor = 0.0
    look: Tensor = None


def _without_noise(name: str, features: Tensor) -> Tensor:
    return features


def _flat(tensor: Tensor) -> Tensor:
    return ops.reshape(tensor, (-1, int(np.prod(tensor.shape[1:]))))


@keras.saving.register_keras_serializable("kerasgroup")
class SceneCodes(keras.layers.Layer):
    """From images to a candidate code for each of `KINDS`. Call `adapt` before training it.

    The first are the centre and the log area of the whole foreground, and then the centres of
    its learned parts. A place is a linear code of a few cells of the picture. Free codes are
    networks of the foreground's shape and colour, the light, and a thumbnail.
    """

    def __init__(self, seed: int = 0, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        super().__init__(**kwargs)
        self.seed = seed
        rng = np.random.default_rng([seed, 3])

        def convolution(filters: int, kernel: int, stride: int, activation: str | None) -> Any:
            start = keras.initializers.LecunUniform(int(rng.integers(2**31 - 1)))
            options = {"activation": activation, "kernel_initializer": start, "dtype": "float32"}
            return Shrink(filters, kernel, stride, "same", "channels_last", **options)

        self.foreground = Foreground()
        self.patches = convolution(16, 2, 2, "relu")
        self.part_logits = convolution(_PARTS, 3, 1, None)
        self.places = dense(_PLACES, rng, scale=0.1)
        self.of_look = Perceptron(FREE, seed=int(rng.integers(2**31 - 1)), scale=0.1)
        self.of_thumbnail = Perceptron(FREE, seed=int(rng.integers(2**31 - 1)), scale=0.1)

    def build(self, input_shape: tuple[int, ...]) -> None:
        channels = input_shape[-1]
        looks = (1 + _PARTS) * (4 + channels) + channels
        cells = _THUMBNAIL_SIDE**2 * channels
        self.foreground.build(input_shape)
        self.patches.build((None, SIDE, SIDE, 1 + channels))
        self.part_logits.build((None, SIDE // 2, SIDE // 2, self.patches.filters))
        self.places.build((None, cells))
        self.of_look.build((None, looks))
        self.of_thumbnail.build((None, cells))
        # `candidates` also runs outside this layer's call, where mixed precision would cast these.
        self.gain_logits = self.add_weight(
            (WHOLE + _PARTS,), "zeros", autocast=False, name="gain_logits"
        )

        def measured(name: str, shape: tuple[int, ...], start: str) -> keras.Variable:
            return self.add_weight(shape, start, trainable=False, autocast=False, name=name)

        self.usual_mass = measured("usual_mass", (), "ones")
        self.usual_look = measured("usual_look", (3 + channels,), "zeros")
        self.colour_scale = measured("colour_scale", (), "ones")
        self.thumbnail_mean = measured("thumbnail_mean", (cells,), "zeros")
        self.thumbnail_scale = measured("thumbnail_scale", (), "ones")

    def adapt(self, first: np.ndarray, second: np.ndarray) -> None:
        """Measures the scene, from pairs of nearby frames of 32x32."""
        self.foreground.adapt(first, second)

        def measure(images: Tensor) -> tuple[Tensor, ...]:
            scene = self.foreground(images)
            whole = moments.of_maps(scene.mask, scene.images)
            cells = _flat(shrunk(scene.residual, _THUMBNAIL_SIDE))
            return scene.mask, whole.mass[:, 0], _shape_and_colour(whole)[:, 0], cells

        mask, mass, look, cells = backend.active.infer(measure, first)
        self.usual_mass.assign(max(mass.mean(), 1e-4))
        self.usual_look.assign(np.average(look, axis=0, weights=mass))
        colour = self.usual_look.numpy()[3:] / 3
        variance = np.sum(mask * (first - colour) ** 2) / (mask.sum() * len(colour) + 1e-9)
        self.colour_scale.assign(max(np.sqrt(variance), 0.05))
        self.thumbnail_mean.assign(cells.mean(axis=0))
        self.thumbnail_scale.assign(max(np.sqrt(cells.var(axis=0).mean()), 1e-3))

    def _parts(self, scene: Separated) -> moments.Moments:
        """Shares out the foreground's pixels, by their colour and their surroundings."""
        colours = (scene.images - self.usual_look[3:] / 3) * (2 / self.colour_scale)
        seen = ops.concatenate([scene.mask, scene.mask * colours], axis=-1)
        shares = ops.softmax(self.part_logits(self.patches(seen)))
        mask = shrunk(scene.mask, SIDE // 2)
        return moments.of_maps(mask * shares, shrunk(scene.images, SIDE // 2))

    def _log_area(self, mass: Tensor) -> Tensor:
        return ops.log(ops.square(mass / self.usual_mass) + _ABSENT**2) / 2

    def _presence(self, mass: Tensor) -> Tensor:
        squared = ops.square(mass / self.usual_mass)
        return (squared / (squared + _ABSENT**2))[..., None]

    def _positions(self, whole: moments.Moments, parts: moments.Moments) -> Tensor:
        gains = _LARGEST_GAIN * ops.sigmoid(_GAIN_SPEED * self.gain_logits)
        presence = self._presence(whole.mass)
        # A part that is hidden, or was never used, stays with the whole.
        share = (parts.mass / (parts.mass + _ABSENT * whole.mass))[..., None]
        centres = share * parts.centre + (1 - share) * whole.centre
        of_whole = [3 * _flat(presence * whole.centre), 2 * self._log_area(whole.mass)]
        of_parts = _flat(1.65 * presence * centres * gains[WHOLE:, None])
        return ops.concatenate([ops.concatenate(of_whole, 1) * gains[:WHOLE], of_parts], axis=1)

    def _look(self, each: moments.Moments, count: int) -> Tensor:
        """The log area, shape and colour of each of `count` maps, about 0 for a usual one."""
        area = self._log_area(each.mass * count)[..., None]
        rest = self._presence(each.mass) * (_shape_and_colour(each) - self.usual_look)
        return _flat(ops.concatenate([area, rest], axis=-1))

    def candidates(self, images: Tensor, noisy: Noise = _without_noise) -> Candidates:
        """`noisy` is given the features "look", "light" and "thumbnail", to disturb them."""
        scene = self.foreground(images)
        whole = moments.of_maps(scene.mask, scene.images)
        parts = self._parts(scene)
        whole_look = self._look(whole, 1)
        look = noisy("look", ops.concatenate([whole_look, self._look(parts, _PARTS)], axis=1))
        look = ops.concatenate([look, 3 * noisy("light", scene.log_light)], axis=1)
        cells = _flat(shrunk(scene.residual, _THUMBNAIL_SIDE))
        cells = noisy("thumbnail", (cells - self.thumbnail_mean) / self.thumbnail_scale)
        of_look = self.of_look(look)
        of_cells = self.of_thumbnail(cells)
        codes = [self._positions(whole, parts), self.places(cells), of_look + of_cells]

        # Without this, the parts of two like objects each take half of both.
        looseness = parts.mass / whole.mass * ops.log(parts.spread / whole.spread)
        cost = ops.mean(ops.sum(looseness * self._presence(whole.mass)[..., 0], axis=1))
        cost += _PLACE_COST * ops.sum(ops.abs(ops.cast(self.places.kernel, "float32")))
        # A thumbnail tells most frames apart, so what the moments can say should come from them.
        cost += _THUMBNAIL_COST * _total_spread(of_cells) + _LOOK_COST * _total_spread(of_look)
        return Candidates(ops.concatenate(codes, axis=1), cost, whole_look[:, 2:])

    def call(self, images: Tensor) -> Tensor:
        return self.candidates(images).codes

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int | None, ...]:
        return (input_shape[0], len(KINDS))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"seed": self.seed}


def _shape_and_colour(each: moments.Moments) -> Tensor:
    return ops.concatenate([ops.log(each.spread)[..., None], each.elongation, 3 * each.colour], -1)


def _total_spread(codes: Tensor) -> Tensor:
    return ops.sum(ops.sqrt(ops.var(replicas.gather_batch(codes), axis=0) + 1e-6))
