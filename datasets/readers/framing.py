"""From a picture as its file holds it to a frame of the data's size, depth and background."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kerasgroup.preprocessing import pixels
from kerasgroup.preprocessing.pixels import Size
from kerasgroup.preprocessing.scaling import WHITE, Preprocessing

# In the order of preference.
_BACKGROUNDS = (WHITE, 0, 128)
# Of 255 levels: a shape this close to its background is lost, and so is a picture this flat.
_FEW_LEVELS = 32
_SAMPLED_SIDE = 256


class Picture(NamedTuple):
    """
    Attributes:
        values: upright, of shape (height, width, channels).
        opaque: if the last channel is alpha, its largest value.
        proportions: width over height as displayed, where pixels are not square.
        number: its place in a file of several.
        time: in any unit; it starts again with each clip of a file.
    """

    values: np.ndarray
    opaque: float | None = None
    proportions: float | None = None
    number: int = -1
    time: float = np.nan


class Frame(NamedTuple):
    """A picture after framing, with what that showed about it."""

    values: np.ndarray
    proportions: float
    zoom: float
    number: int
    time: float
    is_deep: bool
    is_crushed: bool
    lost_on: tuple[int, ...]


def check_size(height: int, width: int) -> None:
    if height * width > pixels.MAX_PIXELS:
        raise ValueError(f"it is past the limit of {pixels.MAX_PIXELS:,} pixels")


def _sampled(values: np.ndarray) -> np.ndarray:
    step = max(values.shape[:2]) // _SAMPLED_SIDE + 1
    return values[::step, ::step]


def _as_8_bits(values: np.ndarray) -> np.ndarray:
    """As a viewer shows a deep picture."""
    top = 1 if values.dtype.kind == "f" else 65_535
    if not 0 <= values.min() <= values.max() <= top:
        raise ValueError(
            f"its values, {values.min():g} to {values.max():g}, don't fit beside 8-bit pictures "
            f"or a model trained on them; only 0..{top} does"
        )
    return (np.rint(values * WHITE) if top == 1 else values >> 8).astype(np.uint8)


def _is_crushed(deep: np.ndarray, shallow: np.ndarray) -> bool:
    before, after = (len(np.unique(_sampled(each))) for each in (deep, shallow))
    is_dark_mask = after == 1 < before
    return after < _FEW_LEVELS and (before > 2 * after or is_dark_mask)


def _lost_on(values: np.ndarray, opaque: float) -> tuple[int, ...]:
    """The backgrounds that hide most of what is drawn."""
    shares = _sampled(values) / np.float32(opaque)
    colour = shares[..., :-1]
    alpha = shares[..., -1]
    if alpha.min() == 1:
        return ()
    hidden = (np.abs(WHITE * colour - page).max(axis=-1) < _FEW_LEVELS for page in _BACKGROUNDS)
    return tuple(
        page
        for page, is_hidden in zip(_BACKGROUNDS, hidden, strict=True)
        if alpha[is_hidden].sum() > alpha.sum() / 2
    )


class Framing(NamedTuple):
    """
    Attributes:
        proportions: those that pictures are padded to; None stretches them all.
        keeps_depth: whether deep pictures keep their values, or are taken as a viewer shows them.
        splits_channels: takes each channel of a stack for a frame.
    """

    size: Size
    proportions: float | None = None
    background: int = WHITE
    keeps_depth: bool = True
    splits_channels: bool = False

    @classmethod
    def of_model(cls, model: Preprocessing) -> "Framing":
        size = (model.shape[0], model.shape[1])
        is_deep = model.value_range is not None
        return cls(size, model.padded_to, model.background, is_deep, model.version == 1)

    def frame(self, picture: Picture) -> Frame:
        """Grey becomes RGB, so that the two can be mixed."""
        values = picture.values
        opaque = picture.opaque
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise ValueError("it holds NaN or infinite values")
        is_deep = values.dtype != np.uint8
        is_crushed = False
        if is_deep and not self.keeps_depth:
            values = _as_8_bits(values)
            opaque = opaque and WHITE
            is_crushed = _is_crushed(picture.values, values)
        lost_on: tuple[int, ...] = ()
        if opaque is not None:
            lost_on = _lost_on(values, opaque)
            values = pixels.over(self.background, values, opaque)
        own = picture.proportions or values.shape[1] / values.shape[0]
        zoom = max(self.size[0] / values.shape[0], self.size[1] / values.shape[1])
        values = pixels.resize(values, self.size, widening=own / (self.proportions or own))
        if values.shape[-1] == 1:
            values = pixels.with_channels(values, 3)
        return Frame(values, own, zoom, picture.number, picture.time, is_deep, is_crushed, lost_on)


class Survey:
    """What the frames so far have shown, and which framing suits them."""

    def __init__(self) -> None:
        self.proportions: collections.Counter[float] = collections.Counter()
        self.lost_on: collections.Counter[int] = collections.Counter()
        self.deep = self.crushed = 0
        self.zoom = 0.0

    def add(self, frames: Sequence[Frame]) -> None:
        for frame in frames:
            self.proportions[frame.proportions] += 1
            self.zoom = max(self.zoom, frame.zoom)
            self.deep += frame.is_deep
            self.crushed += frame.is_crushed
            if frame.lost_on:
                self.lost_on.update(frame.lost_on)

    @property
    def usual_proportions(self) -> float:
        return self.proportions.most_common(1)[0][0]

    def revised(self, framing: Framing) -> Framing:
        """Each field only ever moves on, so reading again with the result comes to an end."""
        if framing.proportions is None and len(self.proportions) > 1:
            framing = framing._replace(proportions=self.usual_proportions)
        if 0 < self.deep < self.proportions.total():
            framing = framing._replace(keeps_depth=False)
        left = _BACKGROUNDS[_BACKGROUNDS.index(framing.background) :]
        clear = (page for page in left if not self.lost_on[page])
        return framing._replace(background=next(clear, left[-1]))
