"""Some frames of a source again, larger and in their own proportions, for people to look at."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from kerasgroup.datasets.readers import decoding
from kerasgroup.datasets.readers.framing import Frame, Framing
from kerasgroup.datasets.sources import Source
from kerasgroup.preprocessing import Preprocessing


def _frames(source: Source, rows: np.ndarray, framing: Framing) -> Iterator[Frame]:
    origins = source.origins
    assert origins is not None
    for index, group in itertools.groupby(rows.tolist(), lambda row: int(origins.file[row])):
        own = list(group)
        path = origins.root / origins.files[index]
        numbers = set(origins.frame[own].tolist())
        if decoding.is_video(path):
            # From the same start, a damaged file's frames get the same numbers again.
            stretch = source.excerpt.only(["start"])
            frames = decoding.video_frames(path, framing, lambda _: None, stretch, numbers)
        else:
            frames = decoding.image_frames(path, framing, lambda _: None)
            frames = (frame for frame in frames if frame.number in numbers or -1 in numbers)
        yield from itertools.islice(frames, len(own))


def _as_shown(values: np.ndarray, model: Preprocessing) -> np.ndarray:
    if model.value_range or values.dtype != np.uint8 or model.kind == "binary":
        own = dataclasses.replace(model, shape=values.shape)
        values = own.to_8_bits(own.check(values[None]))[0]
    return values if values.shape[2] == 3 else values.mean(axis=2).astype(np.uint8)


def of(source: Source, rows: np.ndarray, model: Preprocessing, side: int) -> Iterator[np.ndarray]:
    """An 8-bit grey or RGB picture for each of the rising rows, as the model's crop has it.

    Args:
        side: the most pixels on the longer side.
    """
    whole = source.preprocessing.frame_size
    if source.origins is None or whole is None:
        return (_as_shown(source.observations(row[None])[0], model) for row in rows)
    side = min(side, max(model.crop[2:] if model.crop else whole))
    proportions = model.original_proportions
    height, width = np.rint(side * np.array([1, proportions]) / max(1, proportions)).clip(min=1)
    framing = Framing.of_model(model)._replace(size=(int(height), int(width)), shrinks_first=True)
    return (_as_shown(frame.values, model) for frame in _frames(source, rows, framing))
