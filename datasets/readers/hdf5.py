"""Reads HDF5 files in blocks that follow their chunks."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.datasets import stores
from kerasgroup.datasets.readers import layouts, ordering, trials
from kerasgroup.errors import UsageError, introduced

SUFFIXES = (".h5", ".hdf5")
_BLOCK_BYTES = 1 << 25
_MAX_BLOCK_BYTES = 1 << 31


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Any]:
    import h5py

    opening = f"Cannot read {path} as an HDF5 file"
    with introduced(opening, OSError, KeyError), h5py.File(path, "r") as file:
        yield file


def blocks(dataset: Any) -> Iterator[np.ndarray]:
    """Whole chunks of rows: Shapes3D's are 15,000 deep, and a part costs as much as all of one."""
    depth = (dataset.chunks or (1,))[0]
    row_bytes = dataset.nbytes // max(1, len(dataset))
    if depth * row_bytes > _MAX_BLOCK_BYTES:
        depth = max(1, _MAX_BLOCK_BYTES // row_bytes)
    rows = depth * max(1, _BLOCK_BYTES // max(1, depth * row_bytes))
    return (dataset[start : start + rows] for start in range(0, len(dataset), rows))


def _array(path: Path, dataset: Any, key: str) -> np.ndarray:
    import h5py

    if h5py.check_string_dtype(dataset.dtype):
        return np.array(dataset.asstr("utf-8", "backslashreplace")[()], str)
    if key not in layouts.OBSERVATIONS or not dataset.ndim:
        return dataset[()]

    def fill(folder: Path) -> dict[str, Any]:
        stores.check_room(folder, dataset.nbytes)
        return stores.write(folder, blocks(dataset))

    return stores.cached((path, key), [path], fill).observations


def _trials(group: Any) -> trials.Trials:
    parts = [group[name] for name in ordering.of(list(group)).names]
    if not parts or not all(hasattr(part, "dtype") for part in parts):
        raise UsageError(f"The group {group.name} must hold one array for each trial.")
    return trials.joined((part[()] for part in parts), {part.dtype for part in parts})


def read_arrays(path: Path) -> dict[str, Any]:
    """What the file holds, by name in lower case. An unknown array has only its shape."""
    import h5py

    with opened(path) as file:
        held = {name.lower(): item for name, item in file.items()}
        if trials.are_numbered(held):
            return {layouts.UNNAMED: _trials(file)}
        groups = [key for key, item in held.items() if isinstance(item, h5py.Group)]
        others = [key for key in groups if key not in layouts.KEYS]
        if len(others) == 1 and not held.keys() & set(layouts.OBSERVATIONS):
            held[layouts.UNNAMED] = held.pop(others[0])
        arrays: dict[str, Any] = {}
        for key, item in held.items():
            is_group = isinstance(item, h5py.Group)
            if key in (*layouts.KEYS, layouts.UNNAMED):
                arrays[key] = _trials(item) if is_group else _array(path, item, key)
            else:
                arrays[key] = np.broadcast_to(0, (2,) if is_group else getattr(item, "shape", ()))
        return arrays
