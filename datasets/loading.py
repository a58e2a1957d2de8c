"""From any value of `--data` to a source."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from kerasgroup.datasets import npz
from kerasgroup.datasets.rooms import Rooms
from kerasgroup.datasets.sources import ArraySource, Source
from kerasgroup.datasets.sprites import Sprites
from kerasgroup.errors import UsageError

BUILT_IN = {source.name: source for source in (Rooms, Sprites)}


def load(
    data: Any, factors: np.ndarray | None = None, factor_names: Sequence[str] | None = None
) -> Source:
    """Opens a built-in name, the path of an `.npz` file, or arrays. A source is passed through.

    Args:
        data: "rooms", "sprites", a path, or an array of images or vectors.
        factors, factor_names: the labels of an array; see `ArraySource`.
    """
    if not isinstance(data, str | os.PathLike | Source):
        return ArraySource(data, factors, factor_names)
    if factors is not None or factor_names is not None:
        raise UsageError("`factors` and `factor_names` go with an array, not with a name or file.")
    if isinstance(data, Source):
        return data
    if isinstance(data, str) and data.lower() in BUILT_IN:
        return BUILT_IN[data.lower()]()
    path = os.path.expanduser(data)
    if not os.path.exists(path):
        raise UsageError(
            f"The data {path!r} is neither a file nor a built-in name ({', '.join(BUILT_IN)})."
        )
    return npz.read_source(path)
