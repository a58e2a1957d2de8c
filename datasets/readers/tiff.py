"""The pictures in a TIFF file, by the axes that tifffile finds in it."""

import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.datasets.readers import images
from kerasgroup.datasets.readers.framing import Picture, check_size
from kerasgroup.preprocessing import pixels
from kerasgroup.preprocessing.scaling import MOST_COLOUR_CHANNELS

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_WHITE_IS_ZERO = 0
_BLACK_IS_ZERO = 1
_RGB = 2
_PALETTE = 3
_PREMULTIPLIED = 1
_STRAIGHT_ALPHA = 2
# ImageJ shows no more than this many together.
_MOST_CHANNELS = 7
Note = Callable[[str], None]


def _check_whole(file: Any) -> None:
    """tifffile only logs a cut, and gives the pages before it."""
    handle = file.filehandle
    handle.seek(file.pages.next_page_offset)
    is_whole = handle.read(file.tiff.offsetsize) == bytes(file.tiff.offsetsize)
    held = sum(series.size // series.keyframe.size for series in file.series)
    if not is_whole or held < (file.imagej_metadata or {}).get("images", 0):
        raise ValueError(f"it is damaged or cut short after {held:,} pages")


def _values(file: Any, series: Any, index: int) -> np.ndarray:
    """One page, as (height, width, samples)."""
    page = series.keyframe
    if series.dataoffset is not None:
        # A long ImageJ file lists only its first page.
        file.filehandle.seek(series.dataoffset + index * page.nbytes)
        values = file.filehandle.read_array(file.byteorder + page.dtype.char, page.size)
    elif series[index] is None:
        raise ValueError(f"page {index + 1:,} of its stack is missing")
    else:
        values = series[index].asarray(maxworkers=1)
    apart, depth, height, width, together = page.shaped
    if depth > 1 or values.dtype.kind == "c":
        raise ValueError("its pages are volumes or complex numbers")
    planes = values.reshape(apart, height, width, together)
    return np.moveaxis(planes, 0, -1).reshape(height, width, -1)


def _page(file: Any, series: Any, index: int) -> Picture:
    page = series.keyframe
    check_size(page.imagelength, page.imagewidth)
    is_deep = page.bitspersample > 8
    plain = (_BLACK_IS_ZERO, _WHITE_IS_ZERO, _RGB, *([_PALETTE] if is_deep else []))
    if page.photometric not in plain or page.bitspersample < 8:
        if page.photometric == _PALETTE and page.bitspersample == 8:
            top = 257 if page.colormap.max() > 255 else 1
            colours = np.rint(page.colormap.T / top).astype(np.uint8)
            return _upright(Picture(colours[_values(file, series, index)[..., 0]]), page)
        # tifffile gives the samples of CMYK, Lab and the like, and Pillow their colours.
        with open(file.filehandle.path, "rb") as stream, images.opened(stream) as image:
            image.seek(series[index].index)
            return images.current(image.copy())
    values = _values(file, series, index)
    colours = 3 if page.photometric == _RGB else 1
    top = 1 if values.dtype.kind == "f" else 2**page.bitspersample - 1
    if page.photometric == _WHITE_IS_ZERO:
        values = np.concatenate([top - values[..., :1], values[..., 1:]], axis=-1)
    alpha = next(iter(page.extrasamples), None)
    if alpha not in (_PREMULTIPLIED, _STRAIGHT_ALPHA):
        return _upright(Picture(values[..., :3] if colours == 3 else values), page)
    values = values[..., : colours + 1]
    if alpha == _PREMULTIPLIED:
        shares = np.maximum(values[..., -1:] / top, 1e-9)
        straight = np.minimum(values[..., :-1] / shares, top) + (top > 1) / 2
        values = np.concatenate([straight.astype(values.dtype), values[..., -1:]], axis=-1)
    return _upright(Picture(values, top), page)


def _upright(picture: Picture, page: Any) -> Picture:
    turn = images.turn_of(page.tags.valueof("Orientation"))
    return picture._replace(values=pixels.turned(picture.values, turn))


def _layout(series: Any, note: Note) -> np.ndarray:
    """The numbers of a stack's pages, as (clips, frames, channels)."""
    page = series.keyframe
    count = series.size // page.size
    outer = next(n for n in itertools.count() if math.prod(series.shape[:n]) == count)
    axes = [(name, n) for name, n in zip(series.axes, series.shape[:outer], strict=False) if n > 1]
    names = [name for name, _ in axes]
    lengths = [length for _, length in axes]
    pages = np.arange(count).reshape(lengths)
    if names == ["C"] and count > _MOST_CHANNELS:
        note("A stack of many channels and nothing else was read as frames.")
        names = ["T"]
    if "C" in names:
        pages = np.moveaxis(pages, names.index("C"), -1)
        names.remove("C")
    else:
        pages = pages[..., None]
    if not names:
        return pages.reshape(1, 1, -1)
    if "T" in names:
        pages = np.moveaxis(pages, names.index("T"), -2)
    elif names[1:] and min(pages.shape[-2], page.imagewidth) <= MOST_COLOUR_CHANNELS:
        raise ValueError(
            f"it doesn't say which of its axes {series.shape} are frames and which channels. "
            "Save it with their names, such as TCYX"
        )
    if names[1:]:
        note("In a stack with depth or positions beside time, each of those is a clip.")
    return pages.reshape(-1, *pages.shape[-2:])


def _without_previews(file: Any, note: Note) -> list[Any]:
    def area(series: Any) -> int:
        return series.keyframe.imagelength * series.keyframe.imagewidth

    stacks = [s for s in file.series if not (s.keyframe.is_reduced or s.keyframe.is_mask)]
    stacks = stacks or file.series
    largest = max(map(area, stacks))
    kept = [series for series in stacks if 4 * area(series) > largest]
    if len(kept) < len(stacks):
        note("TIFF pages of under a quarter of the others' area were left out as previews.")
    return kept


def _frames(file: Any, splits_channels: bool, note: Note) -> Iterator[tuple[int, Any, Any]]:
    """Each frame's place in its clip, its series, and its pages there."""
    kept = _without_previews(file, note)
    if len(kept) > 1 and all(s.kind == "generic" or s.size == s.keyframe.size for s in kept):
        # Pages that were saved one by one, or that tifffile grouped by their form.
        loose = [(page.index, s, [index]) for s in kept for index, page in enumerate(s.pages)]
        loose.sort(key=lambda each: each[0])
        yield from ((time, series, pages) for time, (_, series, pages) in enumerate(loose))
        return
    for series in kept:
        every_page = np.arange(series.size // series.keyframe.size).reshape(1, -1, 1)
        for clip in every_page if splits_channels else _layout(series, note):
            yield from ((time, series, pages.tolist()) for time, pages in enumerate(clip))


def pictures(path: Path, splits_channels: bool, note: Note) -> Iterator[Picture]:
    import tifffile

    # Otherwise each file of an OME set would give the pages of them all.
    with tifffile.TiffFile(path, _multifile=False) as file:
        if not file.series:
            raise ValueError("it holds no pages")
        _check_whole(file)
        frames = list(_frames(file, splits_channels, note))
        for number, (time, series, pages) in enumerate(frames):
            picture, *others = (_page(file, series, index) for index in pages)
            if others:
                channels = [each.values for each in (picture, *others)]
                picture = Picture(np.concatenate(channels, axis=-1))
            yield picture._replace(number=number, time=time) if frames[1:] else picture
