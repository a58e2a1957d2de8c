"""Arrays written once, a block at a time, and then memory-mapped."""

import dataclasses
import hashlib
import math
import mmap
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np

from kerasgroup.errors import UsageError
from kerasgroup.preprocessing.scaling import is_binary
from kerasgroup.utils import files

FORMAT_VERSION = 1
MAX_ROWS = 20_000_000
_SPARE_DISK = 1 << 28
_LARGE_FILE = 1 << 30
_BLOCK_VALUES = 1 << 21


@dataclasses.dataclass(frozen=True)
class Store:
    """Mapped observations, with what was learned in writing them, so nothing reads them again.

    Attributes:
        facts: `digest` and `binary`, and whatever the writer added.
    """

    observations: np.ndarray
    facts: dict[str, Any]
    folder: Path


def _write_blocks(blocks: Iterable[np.ndarray], stream: IO[bytes], disk: Path) -> dict[str, Any]:
    count = 0
    layout = None
    binary = True
    digest = hashlib.sha256()
    for block in blocks:
        block = np.ascontiguousarray(block)
        layout = layout or (block.shape[1:], block.dtype.str)
        if block.dtype.hasobject or layout != (block.shape[1:], block.dtype.str):
            raise UsageError(
                f"Observations must be numbers of one shape and type; {layout[0]} of "
                f"{np.dtype(layout[1])} is followed by {block.shape[1:]} of {block.dtype}."
            )
        if (count := count + len(block)) > MAX_ROWS:
            raise UsageError(f"The data is past the limit of {MAX_ROWS:,} observations.")
        check_room(disk, block.nbytes)
        binary = binary and is_binary(block)
        digest.update(block.data)
        stream.write(block.data)
    if not count or layout is None:
        raise UsageError("There are no observations.")
    stream.flush()
    shape = (count, *layout[0])
    dtype = layout[1]
    return {"shape": shape, "dtype": dtype, "binary": binary, "digest": digest.hexdigest()}


def check_room(folder: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free) - _SPARE_DISK:
        raise UsageError(
            f"The disk of {folder} has {free / 1e9:.1f} GB free, too little for the data "
            f"(another {size / 1e9:.1f} GB at least)."
        )


def mapping_of(array: np.ndarray) -> Any:
    """The mapped file behind an array, or None."""
    base: Any = array
    while isinstance(base, np.ndarray):
        base = base.base
    return base if isinstance(base, mmap.mmap) else None


def take(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`array[rows]`, which for a large mapped file first asks the disk for just those rows.

    Otherwise each row that is not in memory waits its turn, and is read with far more around it.
    """
    mapping = mapping_of(array)
    is_large = array.nbytes > _LARGE_FILE and array.strides[0] >= mmap.PAGESIZE
    if is_large and array.flags.c_contiguous and hasattr(mapping, "madvise"):
        first = array.ctypes.data - np.frombuffer(mapping, np.uint8).ctypes.data
        for start in (
            first + np.ravel(rows).astype(np.int64) % len(array) * array.strides[0]
        ).tolist():
            spare = start % mmap.PAGESIZE
            mapping.madvise(mmap.MADV_WILLNEED, start - spare, array.strides[0] + spare)
    return array[rows]


def spool(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """The blocks as one array, in a nameless temporary file."""
    with tempfile.TemporaryFile() as stream:
        facts = _write_blocks(blocks, stream, Path(tempfile.gettempdir()))
        return np.memmap(stream, facts["dtype"], "r", shape=facts["shape"])


def write(folder: Path, blocks: Iterable[np.ndarray]) -> dict[str, Any]:
    """Writes the observations of a store in the making, and returns their facts."""
    with (folder / "observations.bin").open("wb") as stream:
        return _write_blocks(blocks, stream, folder)


def rows(folder: Path, facts: dict[str, Any], start: int, count: int) -> np.ndarray:
    """Some of what `write` wrote. Mapped, all that was ever read would count as memory in use."""
    shape = facts["shape"][1:]
    dtype = np.dtype(facts["dtype"])
    size = math.prod(shape)
    offset = start * size * dtype.itemsize
    values = np.fromfile(folder / "observations.bin", dtype, count * size, offset=offset)
    return values.reshape(-1, *shape)


def blocks(folder: Path, facts: dict[str, Any]) -> Iterator[np.ndarray]:
    total, *shape = facts["shape"]
    count = max(1, _BLOCK_VALUES // math.prod(shape))
    return (rows(folder, facts, start, count) for start in range(0, total, count))


def rewrite(
    folder: Path, facts: dict[str, Any], change: Callable[[np.ndarray], np.ndarray]
) -> dict[str, Any]:
    """Replaces what `write` wrote by what `change` makes of each block of it."""
    with (folder / "changed.bin").open("wb") as stream:
        facts = _write_blocks(map(change, blocks(folder, facts)), stream, folder)
    (folder / "changed.bin").replace(folder / "observations.bin")
    return facts


def read(folder: Path) -> Store | None:
    """The store in `folder`, or None if there is no whole one."""
    try:
        facts = files.read_versioned(
            folder / "store.json", FORMAT_VERSION, "shape", "dtype", "digest"
        )
        mapped = np.memmap(
            folder / "observations.bin", facts["dtype"], "r", shape=tuple(facts["shape"])
        )
    except files.NewerFormat:
        raise
    except (FileNotFoundError, ValueError):
        return None
    return Store(mapped, facts, folder)


def _replace_folder(staged: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    staged.rename(folder)


def ensure(
    folder: Path, fill: Callable[[Path], dict[str, Any]], is_current: Callable[[Store], bool]
) -> Store:
    """The store in `folder`, made first by `fill(empty folder)` unless it is there and current.

    A second process waits for the first, and an old store stays until the new one is whole.
    """
    if (store := read(folder)) and is_current(store):
        return store
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_name(f".{folder.name}.lock")):
        if (store := read(folder)) and is_current(store):
            return store
        files.remove_partial(folder.parent, folder.name)
        with files.atomic(folder, _replace_folder) as staged:
            staged.mkdir()
            files.write_json(
                staged / "store.json", {"format_version": FORMAT_VERSION} | fill(staged)
            )
        store = read(folder)
    assert store is not None
    return store


def _place(key: Any) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "kerasgroup")
    root = Path(os.environ.get("KERASGROUP_CACHE") or default).expanduser()
    # It holds copies of the user's pictures.
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root / hashlib.sha256(ascii(key).encode()).hexdigest()[:24]


def _stamp(inputs: Sequence[Path], version: int) -> str:
    digest = hashlib.sha256(bytes([version]))
    for path in inputs:
        # A copy can keep the size and the modification time, but not the change time.
        state = path.stat()
        digest.update(ascii((path, state.st_size, state.st_mtime_ns, state.st_ctime_ns)).encode())
    return digest.hexdigest()


def find(key: Any, inputs: Sequence[Path], version: int) -> Store | None:
    """What `cached` would give, if it is there already."""
    store = read(_place(key))
    return store if store and store.facts.get("stamp") == _stamp(inputs, version) else None


def cached(
    key: Any, inputs: Sequence[Path], fill: Callable[[Path], dict[str, Any]], version: int = 1
) -> Store:
    """A store made from the user's files, and made again in its place when any of them changes.

    Args:
        version: that of the reader, whose change counts as theirs does.
    """
    stamp = _stamp(inputs, version)
    return ensure(
        _place(key),
        lambda folder: fill(folder) | {"stamp": stamp},
        lambda store: store.facts.get("stamp") == stamp,
    )
