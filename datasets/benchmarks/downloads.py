"""Fetching a published file, and checking one against its checksums."""

import hashlib
import http.client
import urllib.request
from pathlib import Path
from typing import Any

from kerasgroup.datasets import stores
from kerasgroup.datasets.benchmarks.definitions import File
from kerasgroup.utils import progress

_TIMEOUT_SECONDS = 60
_BLOCK = 1 << 20


class DownloadError(Exception):
    pass


def _checksum(path: Path, algorithm: str) -> str:
    def start() -> Any:
        if algorithm == "git":
            return hashlib.sha1(b"blob %d\0" % path.stat().st_size)
        return hashlib.new(algorithm)

    with path.open("rb") as stream:
        return f"{algorithm}:{hashlib.file_digest(stream, start).hexdigest()}"


def matches(path: Path, file: File) -> bool:
    """True also if no checksum is known."""
    found = (_checksum(path, known.partition(":")[0]) == known for known in file.checksums)
    return not file.checksums or any(found)


def download(file: File, folder: Path) -> Path:
    if file.url is None:
        raise DownloadError(f"{file.name} can only be fetched with a browser")
    path = folder / file.name
    try:
        with urllib.request.urlopen(file.url, timeout=_TIMEOUT_SECONDS) as reply:
            size = reply.length
            stores.check_room(folder, size or 0)
            bar = progress.bar(file.name, size, "B", unit_scale=True)
            with bar, path.open("wb") as stream:
                while block := reply.read(_BLOCK):
                    bar.update(stream.write(block))
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(f"{file.url} failed: {error}") from error
    if size not in (None, path.stat().st_size):
        raise DownloadError(f"{file.url} stopped at {path.stat().st_size:,} of {size:,} bytes")
    if not matches(path, file):
        raise DownloadError(f"{file.url} gave a file with the wrong checksum")
    return path
