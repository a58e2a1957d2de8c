"""Image and video files to blocks of frames."""

import contextlib
import functools
import itertools
import struct
from collections.abc import Callable, Container, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from kerasgroup.datasets.excerpt import Excerpt
from kerasgroup.datasets.readers import images, tiff, videos
from kerasgroup.datasets.readers.framing import Frame, Framing
from kerasgroup.errors import UsageError
from kerasgroup.utils import environment

SUFFIXES = (*images.SUFFIXES, *videos.SUFFIXES)
# imagecodecs raises RuntimeError.
_IMAGE_ERRORS = (OSError, EOFError, SyntaxError, ValueError, RuntimeError, IndexError, struct.error)
_BLOCK = 64
Note = Callable[[str], None]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in videos.SUFFIXES


def video_frames(
    path: Path,
    framing: Framing,
    note: Note,
    excerpt: Excerpt,
    numbers: Container[int] | None = None,
) -> Iterator[Frame]:
    import av

    try:
        size = framing.size if framing.shrinks_first and not framing.crop else None
        yield from map(framing.frame, videos.pictures(path, size, note, excerpt, numbers))
    except av.InvalidDataError as error:
        cause = "it is damaged, cut short, or no video"
        raise UsageError(f"Cannot read the video {path}: {cause}.") from error
    except (av.FFmpegError, ValueError) as error:
        raise UsageError(f"Cannot read the video {path}: {error}") from error


def image_frames(path: Path, framing: Framing, note: Note) -> Generator[Frame, None, None]:
    try:
        with path.open("rb") as stream:
            if stream.peek(4)[:4] in tiff.SIGNATURES:
                pictures = tiff.pictures(path, framing.splits_channels, note)
            else:
                pictures = images.pictures(stream)
            yield from map(framing.frame, pictures)
    except Image.UnidentifiedImageError as error:
        raise UsageError(f"Cannot read the image {path}: it is damaged, or no image.") from error
    except (*_IMAGE_ERRORS, Image.DecompressionBombError) as error:
        raise UsageError(f"Cannot read the image {path}: {error}") from error


def clip_blocks(
    path: Path, framing: Framing, note: Note, excerpt: Excerpt
) -> Iterator[list[Frame]]:
    """All frames of one file."""
    of_video = functools.partial(video_frames, excerpt=excerpt)
    frames = (of_video if is_video(path) else image_frames)(path, framing, note)
    while block := list(itertools.islice(frames, _BLOCK)):
        yield block


def image_blocks(paths: Sequence[Path], framing: Framing, note: Note) -> Iterator[list[Frame]]:
    """The first frame of each file, decoded on every core."""

    def first(path: Path) -> Frame:
        with contextlib.closing(image_frames(path, framing, note)) as frames:
            return next(frames)

    def decode(start: int) -> list[Frame]:
        return [first(path) for path in paths[start : start + _BLOCK]]

    cores = environment.usable_cores()
    starts = range(0, len(paths), _BLOCK)
    with ThreadPoolExecutor(cores) as pool:
        # A few blocks at a time, or a slow disk would let them pile up in memory.
        for start in range(0, len(starts), 4 * cores):
            yield from pool.map(decode, starts[start : start + 4 * cores])
