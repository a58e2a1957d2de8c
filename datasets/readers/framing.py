"""From a picture as its file holds it to a frame of the data's size, depth and background."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kerasgroup.preprocessing import frames, pixels
from kerasgroup.preprocessing.pixels import Box, Size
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
        time: a video's seconds; or else a count, which starts again with each clip of a file.
        whole: the height and width in the file, where `values` are smaller already.
        follows_damage: frames before this one were left out.
    """

    values: np.ndarray
    opaque: float | None = None
    proportions: float | None = None
    number: int = -1
    time: float = np.nan
    whole: Size | None = None
    follows_damage: bool = False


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
    whole: Size
    follows_damage: bool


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
        crop, frame_size: as in `Preprocessing`.
        shrinks_first: lets FFmpeg shrink a video part of the way, which is quicker but not exact.
    """

    size: Size
    proportions: float | None = None
    background: int = WHITE
    keeps_depth: bool = True
    splits_channels: bool = False
    crop: Box | None = None
    frame_size: Size | None = None
    shrinks_first: bool = False

    @classmethod
    def of_model(cls, model: Preprocessing) -> "Framing":
        size = (model.shape[0], model.shape[1])
        is_deep = model.value_range is not None
        options = (model.background, is_deep, model.version == 1, model.crop, model.frame_size)
        return cls(size, model.padded_to, *options, model.version < 3)

    def frame(self, picture: Picture) -> Frame:
        """Grey becomes RGB, so that the two can be mixed."""
        values = picture.values
        opaque = picture.opaque
        whole = picture.whole or (values.shape[0], values.shape[1])
        usual = self.proportions if whole == self.frame_size else None
        own = picture.proportions or usual or whole[1] / whole[0]
        if self.crop:
            values = frames.cropped(values, self.crop, self.frame_size)
            own = self.proportions or own * values.shape[1] / whole[1] * whole[0] / values.shape[0]
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise ValueError("it holds NaN or infinite values")
        is_deep = values.dtype != np.uint8
        is_crushed = False
        if is_deep and not self.keeps_depth:
            deep = values
            values = _as_8_bits(deep)
            opaque = opaque and WHITE
            is_crushed = _is_crushed(deep, values)
        lost_on: tuple[int, ...] = ()
        if opaque is not None:
            lost_on = _lost_on(values, opaque)
            values = pixels.over(self.background, values, opaque)
        zoom = max(self.size[0] / values.shape[0], self.size[1] / values.shape[1])
        values = pixels.resize(values, self.size, widening=own / (self.proportions or own))
        if values.shape[-1] == 1:
            values = pixels.with_channels(values, 3)
        findings = (is_deep, is_crushed, lost_on, whole, picture.follows_damage)
        return Frame(values, own, zoom, picture.number, picture.time, *findings)


class Survey:
    """What the frames so far have shown, and which framing suits them."""

    def __init__(self) -> None:
        self.proportions: collections.Counter[float] = collections.Counter()
        self.sizes: collections.Counter[Size] = collections.Counter()
        self.lost_on: collections.Counter[int] = collections.Counter()
        self.deep = self.crushed = 0
        self.zoom = 0.0

    def add(self, block: Sequence[Frame]) -> None:
        for frame in block:
            self.sizes[frame.whole] += 1
            self.proportions[frame.proportions] += 1
            self.zoom = max(self.zoom, frame.zoom)
            self.deep += frame.is_deep
            self.crushed += frame.is_crushed
            if frame.lost_on:
                self.lost_on.update(frame.lost_on)

    @property
    def usual_proportions(self) -> float:
        return self.proportions.most_common(1)[0][0]

    @property
    def usual_size(self) -> Size:
        return self.sizes.most_common(1)[0][0]

    def revised(self, framing: Framing) -> Framing:
        """Each field only ever moves on, so reading again with the result comes to an end."""
        if framing.crop and framing.frame_size is None and len(self.sizes) > 1:
            framing = framing._replace(frame_size=self.usual_size)
        elif framing.proportions is None and len(self.proportions) > 1 and not framing.crop:
            framing = framing._replace(proportions=self.usual_proportions)
        if 0 < self.deep < self.proportions.total():
            framing = framing._replace(keeps_depth=False)
        left = _BACKGROUNDS[_BACKGROUNDS.index(framing.background) :]
        clear = (page for page in left if not self.lost_on[page])
        return framing._replace(background=next(clear, left[-1]))
