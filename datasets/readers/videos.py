"""The pictures in a video file, as a player shows them, through FFmpeg."""

import collections
import itertools
import math
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.datasets.excerpt import Excerpt
from kerasgroup.datasets.readers.framing import Picture, check_size
from kerasgroup.preprocessing import pixels
from kerasgroup.preprocessing.pixels import Size

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts")
# FFmpeg shrinks big frames quickly but halves their colour detail, so it stops this far above.
_OVERSAMPLING = 2
_PROBED_PACKETS = 500
# Colour of 10 bits is made for a screen, and fills its range.
_MOST_DISPLAY_BITS = 10
# What a whole file may end before the length in its header: in seconds, and in frames.
_SLACK = (0.1, 3)
# What a container puts between two packets.
_MOST_FRAMING_BYTES = 256
Note = Callable[[str], None]


def _opened(path: Path) -> Any:
    import av

    # A playlist under a video's name must not make FFmpeg fetch anything.
    return av.open(str(path), options={"protocol_whitelist": "file"})


def _film(path: Path, container: Any, note: Note) -> Any:
    """The first picture track with more than the one picture of a cover."""
    tracks = container.streams.video
    if not tracks:
        raise ValueError("it has no picture track")
    if len(tracks) == 1:
        return tracks[0]
    with _opened(path) as probe:
        packets = itertools.islice(probe.demux(list(probe.streams.video)), _PROBED_PACKETS)
        counts = collections.Counter(packet.stream_index for packet in packets if packet.size)
    films = [track for track in tracks if counts[track.index] > 1]
    if films[1:]:
        note("Of a video with several picture tracks, only the first was read.")
    return (films or tracks)[0]


def _turn(frame: Any) -> tuple[int, int, int]:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return pixels.TURNS[0]
    # It shows the point (x, y) at (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return (0, int(d < 0), int(a < 0)) if abs(a) >= abs(b) else (1, int(b < 0), int(c < 0))


def _converter(first: Any, size: Size | None) -> Callable[[Any], Picture]:
    """From frames like the first to pictures that are not yet turned, for that size if given."""
    from av.video.reformatter import VideoReformatter

    scaler = VideoReformatter()
    components = first.format.components
    bits = components[0].bits
    has_alpha = any(each.is_alpha for each in components)
    is_grey = len(components) == 1 and first.format.name.startswith("gray")

    def convert(frame: Any) -> Picture:
        check_size(frame.height, frame.width)
        if is_grey and bits > 8:
            return Picture(frame.to_ndarray()[..., None])
        if bits > _MOST_DISPLAY_BITS:
            deep = scaler.reformat(frame, format="rgba64le" if has_alpha else "rgb48le", threads=1)
            return Picture(deep.to_ndarray(), 65_535 if has_alpha else None)
        shrunk = scaler.reformat(
            frame,
            width=size and min(frame.width, _OVERSAMPLING * size[1]),
            height=size and min(frame.height, _OVERSAMPLING * size[0]),
            format="rgba" if has_alpha else "rgb24",
            interpolation="AREA",
            threads=1,
        )
        return Picture(shrunk.to_ndarray(), 255 if has_alpha else None)

    return convert


def _promised_seconds(container: Any, film: Any) -> float:
    """The length that the header gives, or 0."""
    if container.format.name == "avi":
        # FFmpeg shortens the duration of a cut AVI file to fit.
        return float(film.frames * film.time_base)
    is_stated = container.duration_estimation_method == "stream"
    return (container.duration or 0) / 1e6 if is_stated else 0


def _packets(container: Any, film: Any) -> Iterator[tuple[Any, int]]:
    """The film's, each with the bytes that were skipped since the one before it.

    After the last comes an error if the file ends early.
    """
    ends: dict[int, int] = {}
    count = skipped = position = 0
    for packet in container.demux():
        # Sound or subtitles may outlast the picture, and the header counts them.
        if (start := packet.dts if packet.pts is None else packet.pts) is not None:
            track = packet.stream_index
            ends[track] = max(ends.get(track, start), start + (packet.duration or 0))
        if packet.size and packet.pos is not None:
            skipped += max(0, packet.pos - position)
            position = max(position, packet.pos + packet.size)
        if packet.size and packet.stream_index == film.index:
            count += 1
            if packet.is_corrupt:
                raise ValueError(f"it is damaged or cut short near frame {count:,}")
            yield packet, skipped
            skipped = 0
    seconds = (float(end * container.streams[track].time_base) for track, end in ends.items())
    reached = max(seconds, default=np.inf)
    promised = _promised_seconds(container, film)
    if reached < promised - max(_SLACK[0], _SLACK[1] * reached / max(count, 1)):
        raise ValueError(
            f"it is cut short after {count:,} frames, at {reached:.1f} of {promised:.1f} seconds. "
            "To use what is there, copy it with: ffmpeg -i CUT -c copy NEW"
        )


def _is_after_loss(before: Any, packet: Any, skipped: int) -> bool:
    """A camera that drops frames skips time, and a file that lost them skips bytes as well."""
    if skipped < _MOST_FRAMING_BYTES + before.size / 4 or None in (before.dts, packet.dts):
        return False
    return packet.dts - before.dts > 1.75 * (before.duration or np.inf)


def _from_key_frame(
    packets: Iterator[tuple[Any, int]], stamp: float, passed: list[int]
) -> Iterator[tuple[Any, int]]:
    """Those from the last key frame up to that timestamp. `passed` gets all times until then."""
    since_key: list[tuple[Any, int]] = []
    for packet, skipped in packets:
        if packet.is_keyframe and packet.pts is not None and packet.pts <= stamp:
            since_key.clear()
        since_key.append((packet, skipped))
        if packet.pts is None or packet.pts > stamp:
            break
        passed.append(packet.pts)
    return itertools.chain(since_key, packets)


def _decoded(
    film: Any, packets: Iterator[tuple[Any, int]], on_damage: Callable[[], None]
) -> Iterator[Any]:
    """Decoders fill in what was lost without a word, so that is kept from them."""
    held = None
    awaits_key = False
    for packet, skipped in packets:
        if held is not None and _is_after_loss(held, packet, skipped):
            on_damage()
            # The loss may have begun within the packet before.
            held = None
            awaits_key = True
        if awaits_key := awaits_key and not packet.is_keyframe:
            continue
        if held is not None:
            yield from held.decode()
        held = packet
    if held is not None:
        yield from held.decode()
        yield from film.decode(None)


def _timed(
    container: Any, film: Any, start: float, on_damage: Callable[[], None]
) -> Iterator[tuple[int, float, Any]]:
    """Each frame with its number and its seconds, from a little before `start` on."""
    # An AVI file has no times of display, and FFmpeg's guess at them is out of order.
    is_avi = container.format.name == "avi"
    zero = (container.start_time or 0) / 1e6
    packets = _packets(container, film)
    passed: list[int] = []
    if start and not is_avi:
        packets = _from_key_frame(packets, (start + zero) / film.time_base, passed)
    interval = 1 / float(film.guessed_rate or 1)
    seconds = -interval
    number = -1
    for frame in _decoded(film, packets, on_damage):
        stamp = frame.dts if is_avi else frame.best_effort_timestamp
        if number < 0 and stamp is not None:
            number += sum(each < stamp for each in passed)
            zero = float(stamp * film.time_base) if is_avi else zero
        number += 1
        seconds = seconds + interval if stamp is None else float(stamp * film.time_base) - zero
        yield number, round(seconds, 6), frame


def header(path: Path) -> tuple[float, float]:
    """The mean number of frames a second, and the seconds; 0 for what the file doesn't say."""
    with _opened(path) as container:
        film = _film(path, container, lambda _: None)
        own = float((film.duration or 0) * film.time_base)
        return float(film.average_rate or 0), own or (container.duration or 0) / 1e6


def pictures(
    path: Path, size: Size | None, note: Note, excerpt: Excerpt, numbers: Container[int] | None
) -> Iterator[Picture]:
    """The excerpt's frames; or of those, only the ones with the given numbers.

    Args:
        size: the one that they will be brought to, which lets FFmpeg shrink them first.
    """

    def on_damage() -> None:
        note(f"Damaged frames of {path.name} were left out, each time up to a key frame.")

    with _opened(path) as container:
        film = _film(path, container, note)
        film.codec_context.thread_type = "AUTO"
        pixel_shape = float(film.sample_aspect_ratio or 1)
        start = excerpt.start or 0
        # Timestamps are rounded, as to whole milliseconds.
        slack = min(0.25 / float(film.guessed_rate or 1), 0.002)
        is_damaged = follows_damage = False
        convert = last_slot = None
        for number, seconds, frame in _timed(container, film, start, on_damage):
            if seconds + slack >= (excerpt.end or np.inf):
                return
            if convert is None:
                turn = _turn(frame)
                convert = _converter(frame, size and (size[::-1] if turn[0] else size))
            if start and seconds + slack < start:
                continue
            # Damage lasts, since later frames are built on this one.
            is_damaged = is_damaged and not frame.key_frame
            if is_damaged := is_damaged or frame.is_corrupt or bool(frame.decode_error_flags):
                on_damage()
                follows_damage = True
                continue
            slot = math.floor((seconds + slack - start) * excerpt.fps) if excerpt.fps else number
            if slot == last_slot or (numbers is not None and number not in numbers):
                continue
            last_slot = slot
            picture = convert(frame)
            proportions = pixel_shape * frame.width / frame.height
            yield Picture(
                pixels.turned(picture.values, turn),
                picture.opaque,
                1 / proportions if turn[0] else proportions,
                number,
                seconds,
                (frame.width, frame.height) if turn[0] else (frame.height, frame.width),
                follows_damage,
            )
            follows_damage = False
