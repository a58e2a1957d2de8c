"""The pictures in an image file other than a TIFF, through Pillow."""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile, ImageOps, ImageSequence

from kerasgroup import pixels
from kerasgroup.datasets.framing import Picture, check_size

_FORMATS = {
    "PNG": (".png", ".apng"),
    "JPEG": (".jpg", ".jpeg", ".jfif"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "PPM": (".ppm", ".pgm", ".pbm", ".pnm"),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif", ".hif"),
}
SUFFIXES = tuple(itertools.chain(*_FORMATS.values()))
_ORIENTATION_TAG = 0x0112


@functools.cache
def _formats() -> list[str]:
    import pillow_heif

    pillow_heif.register_heif_opener()
    return list(_FORMATS)


def opened(path: Path) -> ImageFile.ImageFile:
    return Image.open(path, formats=_formats())


def turn_of(orientation: Any) -> tuple[int, int, int]:
    return dict(enumerate(pixels.TURNS, 1)).get(orientation, pixels.TURNS[0])


def current(image: Image.Image) -> Picture:
    """The frame that `image` stands at, which this may change."""
    check_size(image.height, image.width)
    image.load()
    # Browsers, and our exports, don't look for an orientation here.
    image.info.pop("Raw profile type exif", None)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":
        return Picture(np.asarray(image)[..., None])
    if image.has_transparency_data:
        return Picture(np.asarray(image.convert("RGBA")), 255)
    if image.mode == "L":
        return Picture(np.asarray(image)[..., None])
    return Picture(np.asarray(image if image.mode == "RGB" else image.convert("RGB")))


def _deep_png(path: Path, image: Image.Image) -> Picture:
    """Pillow keeps only the upper 8 bits of colour."""
    import imagecodecs

    check_size(image.height, image.width)
    values = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    values = pixels.turned(values, turn_of(image.getexif().get(_ORIENTATION_TAG)))
    return Picture(values, None if values.shape[-1] % 2 else 65_535)


def pictures(path: Path) -> Iterator[Picture]:
    with opened(path) as image:
        # A JPEG's further pages are previews and depth maps.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            # An animated PNG can start with a stand-in for viewers that don't play it.
            skipped = int(bool(image.info.get("default_image")))
            for number, page in enumerate(ImageSequence.Iterator(image), -skipped):
                if number >= 0:
                    check_size(page.height, page.width)
                    yield current(page.copy())._replace(number=number, time=number)
        elif image.format == "PNG" and str(image.tile[0].args).endswith(";16B"):
            yield _deep_png(path, image)
        else:
            yield current(image)
