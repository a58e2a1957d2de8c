"""Reads `.npz` archives without unpickling, and without holding their arrays in memory."""

import contextlib
import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from kerasgroup.datasets import stores
from kerasgroup.errors import UsageError
from kerasgroup.utils.files import PathLike

Members = dict[str, str]
_BLOCK_BYTES = 1 << 22
_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
}


@contextlib.contextmanager
def _opened(
    path: PathLike, keys: Collection[str] | None = None
) -> Iterator[tuple[zipfile.ZipFile, Members]]:
    """The archive, and its members: all, or those of `keys` that it holds in any letter case."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}
            if len(members) < len(archive.namelist()):
                raise ValueError("two of its arrays have one name, but for the letter case.")
            if keys is not None and not members.keys() & set(keys):
                raise ValueError(
                    f"it holds {', '.join(members) or 'nothing'}; expected {', '.join(keys)}."
                )
            yield archive, {key: members[key] for key in keys or members if key in members}
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"Cannot read {path} as an .npz file: {error}") from error


def _header(packed: IO[bytes], is_read: bool = True) -> tuple[tuple[int, ...], bool, np.dtype]:
    read_header = _HEADER_READERS.get(np.lib.format.read_magic(packed))
    if read_header is None:
        raise ValueError(f"{packed.name} is not a plain array.")
    shape, is_fortran, dtype = read_header(packed)
    if dtype.hasobject and is_read:
        raise ValueError(
            f"{packed.name} holds pickled Python objects, which are never loaded. "
            "Save it as an array of numbers or strings."
        )
    return shape, is_fortran, dtype


def read_arrays(path: PathLike, keys: Collection[str]) -> dict[str, np.ndarray]:
    """Those of `keys` that the archive holds. At least one must be there."""
    with _opened(path, keys) as (archive, members):
        return {key: _map(archive, member) for key, member in members.items()}


def each(path: PathLike, keys: Collection[str]) -> Iterator[np.ndarray]:
    """Those arrays one at a time, since each holds a file open."""
    with _opened(path, keys) as (archive, members):
        yield from (_map(archive, member) for member in members.values())


def headers(path: PathLike) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
    """The shape and type of every array, by its name in lower case."""
    found = {}
    with _opened(path) as (archive, members):
        for key, member in members.items():
            with archive.open(member) as packed:
                found[key] = _header(packed, is_read=False)[::2]
    return found


def _map(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    """Unpacks a member to a nameless temporary file, since NumPy can't map one in place."""
    stores.check_room(Path(tempfile.gettempdir()), archive.getinfo(member).file_size)
    with archive.open(member) as packed, tempfile.TemporaryFile() as unpacked:
        shape, is_fortran, dtype = _header(packed)
        shutil.copyfileobj(packed, unpacked, _BLOCK_BYTES)
        if not unpacked.tell():
            return np.empty((0, *shape[1:]), dtype)
        unpacked.flush()
        return np.memmap(unpacked, dtype, "r", shape=shape, order="F" if is_fortran else "C")


def shape(path: PathLike, key: str) -> tuple[int, ...]:
    with _opened(path, [key]) as (archive, members), archive.open(members[key]) as packed:
        return _header(packed)[0]


def blocks(path: PathLike, key: str) -> Iterator[np.ndarray]:
    """One array's rows, a few megabytes at a time."""
    with _opened(path, [key]) as (archive, members), archive.open(members[key]) as packed:
        shape, is_fortran, dtype = _header(packed)
        if is_fortran:
            raise ValueError(f"{key} is in Fortran order.")
        row_bytes = max(1, math.prod(shape[1:]) * dtype.itemsize)
        while block := packed.read(row_bytes * max(1, _BLOCK_BYTES // row_bytes)):
            yield np.frombuffer(block, dtype).reshape(-1, *shape[1:])
