"""The pictures in an image file other than a TIFF, through Pillow."""

import io
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageFile, ImageOps, ImageSequence

from kerasgroup.datasets.readers.framing import Picture, check_size
from kerasgroup.preprocessing import pixels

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
_ISO_MEDIA = ("AVIF", "HEIF")
_OTHERS = tuple(name for name in _FORMATS if name not in _ISO_MEDIA)
_ORIENTATION_TAG = 0x0112


def opened(stream: io.BufferedReader) -> ImageFile.ImageFile:
    # Only files of this family are worth the import.
    if is_iso_media := stream.peek(8)[4:8] == b"ftyp":
        import pillow_heif

        pillow_heif.register_heif_opener()
    return Image.open(stream, formats=_ISO_MEDIA if is_iso_media else _OTHERS)


def turn_of(orientation: Any) -> tuple[int, int, int]:
    return dict(enumerate(pixels.TURNS, 1)).get(orientation, pixels.TURNS[0])


def current(image: Image.Image) -> Picture:
    """The frame that `image` stands at, which this may change."""
    check_size(image.height, image.width)
    image.load()
    # Browsers, and our exports, don't look for an orientation here.
    image.info.pop("Raw profile type exif", None)
    if image.format != "JPEG" or "exif" in image.info or "xmp" in image.info:
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":
        return Picture(np.asarray(image)[..., None])
    if image.has_transparency_data:
        return Picture(np.asarray(image.convert("RGBA")), 255)
    if image.mode == "L":
        return Picture(np.asarray(image)[..., None])
    return Picture(np.asarray(image if image.mode == "RGB" else image.convert("RGB")))


def _deep_png(stream: io.BufferedReader, image: Image.Image) -> Picture:
    """Pillow keeps only the upper 8 bits of colour."""
    import imagecodecs

    check_size(image.height, image.width)
    stream.seek(0)
    values = np.atleast_3d(imagecodecs.png_decode(stream.read()))
    values = pixels.turned(values, turn_of(image.getexif().get(_ORIENTATION_TAG)))
    return Picture(values, None if values.shape[-1] % 2 else 65_535)


def _deep_ppm(stream: io.BufferedReader, image: ImageFile.ImageFile) -> Picture:
    """Pillow gives colour in 8 bits."""
    check_size(image.height, image.width)
    stream.seek(image.tile[0].offset)
    values = np.frombuffer(stream.read(6 * image.height * image.width), ">u2")
    return Picture(values.reshape(image.height, image.width, 3).astype(np.uint16))


def pictures(stream: io.BufferedReader) -> Iterator[Picture]:
    with opened(stream) as image:
        first_tile: Any = image.tile[0] if image.tile else ("", None, 0, "")
        decoder, _, _, layout = first_tile
        # A JPEG's further pages are previews and depth maps.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            # An animated PNG can start with a stand-in for viewers that don't play it.
            skipped = int(bool(image.info.get("default_image")))
            for number, page in enumerate(ImageSequence.Iterator(image), -skipped):
                if number >= 0:
                    check_size(page.height, page.width)
                    yield current(page.copy())._replace(number=number, time=number)
        elif image.format == "PNG" and str(layout).endswith(";16B"):
            yield _deep_png(stream, image)
        elif image.mode == "RGB" and decoder == "ppm" and layout[1] > 255:
            yield _deep_ppm(stream, image)
        else:
            yield current(image)
