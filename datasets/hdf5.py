"""Reads HDF5 files in blocks that follow their chunks."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.datasets import stores
from kerasgroup.errors import UsageError

SUFFIXES = (".h5", ".hdf5")
_BLOCK_BYTES = 1 << 25
_MAX_BLOCK_BYTES = 1 << 31


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError) as error:
        raise UsageError(f"Cannot read {path} as an HDF5 file: {error}") from error


def blocks(dataset: Any) -> Iterator[np.ndarray]:
    """Whole chunks of rows: Shapes3D's are 15,000 deep, and a part costs as much as all of one."""
    depth, row_bytes = (dataset.chunks or (1,))[0], dataset.nbytes // max(1, len(dataset))
    if depth * row_bytes > _MAX_BLOCK_BYTES:
        depth = max(1, _MAX_BLOCK_BYTES // row_bytes)
    rows = depth * max(1, _BLOCK_BYTES // max(1, depth * row_bytes))
    return (dataset[start : start + rows] for start in range(0, len(dataset), rows))


def read_arrays(path: Path, keys: Collection[str], cached: Collection[str]) -> dict[str, Any]:
    """Those of `keys` that the file holds, in any letter case; the `cached` ones are mapped."""
    import h5py

    def read(dataset: Any, key: str) -> np.ndarray:
        if h5py.check_string_dtype(dataset.dtype):
            return np.array(dataset.asstr()[()], str)
        if key not in cached or not dataset.ndim:
            return dataset[()]

        def fill(folder: Path) -> dict[str, Any]:
            stores.check_room(folder, dataset.nbytes)
            return stores.write(folder, blocks(dataset))

        return stores.cached((path, key), [path], fill).observations

    with opened(path) as file:
        held = {name.lower(): item for name, item in file.items() if isinstance(item, h5py.Dataset)}
        if not held.keys() & set(keys):
            raise UsageError(
                f"{path} holds {', '.join(file) or 'nothing'}; expected {', '.join(keys)}."
            )
        return {key: read(held[key], key) for key in keys if key in held}
