"""Keeps a contrastive loss from telling a recording's frames apart by their noise."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from kerasgroup import backend, replicas
from kerasgroup.backend import Tensor
from kerasgroup.datasets.pairing import pace, pair_tables
from kerasgroup.datasets.pairing.streams import Batch
from kerasgroup.layers.foreground import shrunk
from kerasgroup.preprocessing import Preprocessing

THUMBNAIL_SIDE = 16
_PATTERNS = 64
_PATTERN_SIDE = 32
# Noise such as a drifting exposure adds up over many frames.
_TIMES_THE_NOISE = 30.0
# The change in a still pair, as a share of the frames' spread. Compression alone gives 0.003.
_CLEAN_TO_NOISY = (0.004, 0.008)


def thumbnails(observations: Tensor) -> Tensor:
    """A flat row for each scaled observation: an image at 16x16, or a vector as it is."""
    if len(observations.shape) == 2:
        return observations
    small = shrunk(observations, THUMBNAIL_SIDE)
    return ops.reshape(small, (-1, THUMBNAIL_SIDE**2 * small.shape[-1]))


def look_alikes(left: Tensor, right: Tensor, share: Tensor) -> Tensor:
    """1 where two thumbnails are within that share of the mean distance, and else 0."""
    centre = ops.mean(left, axis=0)
    left = left - centre
    right = right - centre
    lengths = ops.sum(ops.square(left), axis=1)[:, None] + ops.sum(ops.square(right), axis=1)
    distances = ops.sqrt(ops.relu(lengths - 2 * ops.matmul(left, ops.transpose(right))))
    return ops.cast(distances <= share * ops.mean(distances), "float32")


def drift(images: Sequence[Tensor], first: Tensor, second: Tensor) -> Tensor:
    """The mean L1 change of the codes of those pairs whose scaled `images` differ by noise alone.

    `images` holds this replica's two halves, and the codes are those of all replicas.
    """
    largest = replicas.gather_batch(ops.max(ops.abs(images[0] - images[1]), axis=(1, 2, 3)))
    highest = ops.max(replicas.gather_batch(ops.max(images[0], axis=0, keepdims=True)), axis=0)
    lowest = ops.min(replicas.gather_batch(ops.min(images[0], axis=0, keepdims=True)), axis=0)
    share = ops.minimum(ops.max(highest - lowest) / pair_tables.FULL_CONTRAST, 1.0)
    is_still = ops.cast(largest <= share * pair_tables.NOISE_RANGE[0] + 1e-6, "float32")
    return ops.sum(is_still[:, None] * ops.abs(first - second)) / ops.maximum(ops.sum(is_still), 1)


class FrameNoise(keras.layers.Layer):
    """In training, adds a random mixture of the differences within the data's own still pairs.

    Attributes:
        strength: from 0 for clean data to 1 for a real camera's. It scales the noise, and
            whatever else a method does against noise, which would blur clean data's subtle factors.
    """

    def __init__(self, shape: tuple[int, ...], seed: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.generator = keras.random.SeedGenerator(seed)
        small = shape if len(shape) == 1 else (_PATTERN_SIDE, _PATTERN_SIDE, shape[-1])
        self.patterns = self.add_weight((_PATTERNS, *small), "zeros", trainable=False)
        self.strength = self.add_weight((), "zeros", trainable=False, autocast=False)
        self.built = True

    def adapt(self, scaling: Preprocessing, sample: Batch) -> None:
        """Data without still pairs gets no noise."""
        largest = pair_tables.largest_change(scaling, sample["first"], sample["second"])
        noise = np.clip(
            np.quantile(largest, 0.1), *pair_tables.noise_range(scaling, sample["first"])
        )
        still = np.flatnonzero(largest <= noise)
        if not len(still):
            return
        rows = still[np.linspace(0, len(still) - 1, _PATTERNS, dtype=int)]
        changes = scaling.scaled(sample["first"][rows]) - scaling.scaled(sample["second"][rows])
        seen = pace.thumbnails(scaling, sample["first"], THUMBNAIL_SIDE)
        partners = pace.thumbnails(scaling, sample["second"][rows], THUMBNAIL_SIDE)
        share = np.sqrt(np.mean((partners - seen[rows]) ** 2) / (seen.var(axis=0).mean() + 1e-12))
        strength = float(np.interp(share, _CLEAN_TO_NOISY, (0, 1)))
        if scaling.kind != "vector":
            small = backend.active.infer(lambda images: shrunk(images, _PATTERN_SIDE), changes)
            changes = _TIMES_THE_NOISE * small
        self.patterns.assign(strength * changes / np.sqrt(_PATTERNS))
        self.strength.assign(strength)

    def call(self, observations: Tensor, training: bool = False) -> Tensor:
        if not training:
            return observations
        like = ops.zeros((ops.shape(observations)[0], _PATTERNS))
        noise = ops.tensordot(replicas.normal_like(like, self.generator), self.patterns, 1)
        if len(observations.shape) > 2:
            size = observations.shape[1:3]
            noise = ops.image.resize(noise, size, "nearest", data_format="channels_last")
        return observations + noise
