"""Image and video files to blocks of resized RGB frames."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from kerasgroup import environment, pixels
from kerasgroup.errors import UsageError
from kerasgroup.pixels import Size

_FORMATS = {
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg", ".jfif"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "PPM": (".ppm", ".pgm", ".pbm"),
}
IMAGE_SUFFIXES = tuple(itertools.chain(*_FORMATS.values()))
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts")
_MAY_HOLD_FRAMES = (".gif", ".tif", ".tiff", ".webp")
_IMAGE_ERRORS = (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError)
_BLOCK = 64
# FFmpeg shrinks big frames quickly but halves their colour detail, so it stops this far above.
_OVERSAMPLING = 2


def _rgb(image: Image.Image) -> np.ndarray:
    if image.width * image.height > pixels.MAX_PIXELS:
        raise ValueError(f"it is past the limit of {pixels.MAX_PIXELS:,} pixels")
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":
        # Pillow would clip these at 255.
        values, top = np.asarray(image), 1 if image.mode == "F" else 65_535
        if not 0 <= values.min() <= values.max() <= top:
            raise ValueError(f"its values must lie in 0..{top}")
        grey = np.rint(values * 255) if top == 1 else values >> 8
        return pixels.with_channels(grey.astype(np.uint8)[..., None], 3)
    if image.has_transparency_data:
        return pixels.over_white(np.asarray(image.convert("RGBA")))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _resized(frame: np.ndarray, size: Size) -> np.ndarray:
    return frame if frame.shape[:2] == size else pixels.resize(frame, size)


def _pages(path: Path, size: Size) -> Iterator[np.ndarray]:
    try:
        with Image.open(path, formats=list(_FORMATS)) as image:
            for page in ImageSequence.Iterator(image):
                yield _resized(_rgb(page.copy() if _is_paged(image) else page), size)
    except _IMAGE_ERRORS as error:
        raise UsageError(f"Cannot read the image {path}: {error}") from error


def _is_paged(image: Image.Image) -> bool:
    # A JPEG's further pages are previews and depth maps.
    return image.format != "MPO" and getattr(image, "is_animated", False)


def is_clip(path: Path) -> bool:
    """True for a video, an animation or a stack of pages."""
    if path.suffix.lower() not in _MAY_HOLD_FRAMES:
        return path.suffix.lower() in VIDEO_SUFFIXES
    try:
        with Image.open(path, formats=list(_FORMATS)) as image:
            return _is_paged(image)
    except _IMAGE_ERRORS:
        return False  # Decoding will name the fault.


def _video_frames(path: Path, size: Size) -> Iterator[np.ndarray]:
    import av

    scaler, packets = av.video.reformatter.VideoReformatter(), 0
    try:
        # A playlist under a video's name must not make FFmpeg fetch anything.
        with av.open(str(path), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise ValueError("it has no picture track")
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            for packet in container.demux(stream):
                packets += 1
                if packet.is_corrupt:
                    raise ValueError(f"it is damaged or cut short near frame {packets}")
                for frame in packet.decode():
                    turns = round(frame.rotation / 90)
                    height, width = size[::-1] if turns % 2 else size
                    shrunk = scaler.reformat(
                        frame,
                        width=min(frame.width, _OVERSAMPLING * width),
                        height=min(frame.height, _OVERSAMPLING * height),
                        format="rgb24",
                        interpolation="AREA",
                        threads=1,
                    )
                    yield _resized(np.rot90(shrunk.to_ndarray(), turns), size)
    except (av.FFmpegError, ValueError) as error:
        raise UsageError(f"Cannot read the video {path}: {error}") from error


def clip_blocks(path: Path, size: Size) -> Iterator[np.ndarray]:
    """The frames of one file for which `is_clip` holds."""
    frames = (_pages if path.suffix.lower() in IMAGE_SUFFIXES else _video_frames)(path, size)
    while block := list(itertools.islice(frames, _BLOCK)):
        yield np.stack(block)


def image_blocks(paths: Sequence[Path], size: Size) -> Iterator[np.ndarray]:
    """One frame a file, decoded on every core."""

    def decode(start: int) -> np.ndarray:
        return np.stack([next(_pages(path, size)) for path in paths[start : start + _BLOCK]])

    cores, starts = environment.usable_cores(), range(0, len(paths), _BLOCK)
    with ThreadPoolExecutor(cores) as pool:
        # A few blocks at a time, or a slow disk would let them pile up in memory.
        for first in range(0, len(starts), 4 * cores):
            yield from pool.map(decode, starts[first : first + 4 * cores])
