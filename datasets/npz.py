"""Reads `.npz` archives without unpickling, and without holding their arrays in memory."""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection

import numpy as np

from kerasgroup.datasets.sources import ArraySource
from kerasgroup.errors import UsageError

_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
}


def read_arrays(path: str | os.PathLike[str], keys: Collection[str]) -> dict[str, np.ndarray]:
    """Those of `keys` that the archive holds, in any letter case. At least one must be there."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}
            arrays = {key: _map(archive, members[key]) for key in keys if key in members}
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"Cannot read {path} as an .npz file: {error}") from error
    if not arrays:
        raise UsageError(
            f"{path} holds {', '.join(members) or 'nothing'}; expected {', '.join(keys)}."
        )
    return arrays


def _map(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    """Unpacks a member to a nameless temporary file, since NumPy can't map one in place."""
    size, free = archive.getinfo(member).file_size, shutil.disk_usage(tempfile.gettempdir()).free
    if size > free:
        raise ValueError(
            f"{member} unpacks to {size / 1e9:.1f} GB and the temporary folder has "
            f"{free / 1e9:.1f} GB free. Set TMPDIR to a larger disk."
        )
    with archive.open(member) as packed, tempfile.TemporaryFile() as unpacked:
        read_header = _HEADER_READERS.get(np.lib.format.read_magic(packed))
        if read_header is None:
            raise ValueError(f"{member} is not a plain array.")
        shape, is_fortran, dtype = read_header(packed)
        if dtype.hasobject:
            raise ValueError(
                f"{member} holds pickled Python objects, which are never loaded. "
                "Save it as an array of numbers or strings."
            )
        shutil.copyfileobj(packed, unpacked, 1 << 22)
        if not unpacked.tell():
            return np.empty((0, *shape[1:]), dtype)
        unpacked.flush()
        return np.memmap(unpacked, dtype, "r", shape=shape, order="F" if is_fortran else "C")


def read_source(path: str | os.PathLike[str]) -> ArraySource:
    """A source from `images` (or `vectors`), with optional `factors` and `factor_names`."""
    arrays = read_arrays(path, ("images", "vectors", "factors", "factor_names"))
    observations = arrays.get("images", arrays.get("vectors"))
    if observations is None:
        raise UsageError(f"{path} has no array named `images` or `vectors`.")
    names = arrays["factor_names"].tolist() if "factor_names" in arrays else None
    try:
        return ArraySource(observations, arrays.get("factors"), names, os.path.abspath(path))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
