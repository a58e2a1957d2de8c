"""One reader for each publisher's files. All stream, but for Cars3D's 864 MB."""

import gzip
import hashlib
import io
import math
import struct
import tarfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image

from kerasgroup.datasets.readers import hdf5, npz
from kerasgroup.errors import UsageError

SIDE = 64
Sizes = tuple[int, ...]
_NORB_TYPES = {0x1E3D4C55: "u1", 0x1E3D4C54: "<i4"}
_NORB_IMAGE = (2, 96, 96)
_CAR_VIEWS = (128, 128, 3, 24, 4)
_MOST_CARS = 500
_LARGEST_CAR_FILE = 1 << 24


class Content(NamedTuple):
    """`factors` has a row for each image that `blocks` will yield."""

    factors: np.ndarray
    blocks: Iterator[np.ndarray]
    # The SHA-256 of the original pixels, for data that comes in several packagings.
    digest: str | None = None


Reader = Callable[[Sequence[Path], Sizes], Content]


def _in_grid_order(sizes: Sizes) -> np.ndarray:
    return np.indices(sizes, np.int16).reshape(len(sizes), -1).T


def _shrunk(images: np.ndarray) -> np.ndarray:
    """As the paper's code does it."""
    lanczos = Image.Resampling.LANCZOS
    return np.array([Image.fromarray(image).resize((SIDE, SIDE), lanczos) for image in images])


def _hdf5_blocks(path: Path, key: str) -> Iterator[np.ndarray]:
    with hdf5.opened(path) as file:
        yield from hdf5.blocks(file[key])


def dsprites(paths: Sequence[Path], sizes: Sizes) -> Content:
    # The first column is the colour, which never varies.
    if paths[0].suffix.lower() == ".npz":
        classes = npz.read_arrays(paths[0], ["latents_classes"])["latents_classes"]
        return Content(classes[:, 1:], npz.blocks(paths[0], "imgs"))
    with hdf5.opened(paths[0]) as file:
        return Content(file["latents/classes"][:, 1:], _hdf5_blocks(paths[0], "imgs"))


def shapes3d(paths: Sequence[Path], sizes: Sizes) -> Content:
    with hdf5.opened(paths[0]) as file:
        is_whole = len(file["images"]) == math.prod(sizes)
        factors = _in_grid_order(sizes) if is_whole else file["labels"][()]
    return Content(factors, _hdf5_blocks(paths[0], "images"))


def mpi3d(paths: Sequence[Path], sizes: Sizes) -> Content:
    # The file has no labels, so with any other count they would be wrong.
    if (count := npz.shape(paths[0], "images")[0]) != math.prod(sizes):
        raise UsageError(
            f"{paths[0]} holds {count:,} images, and this variant of MPI3D has "
            f"{math.prod(sizes):,}. The toy, realistic and real files have 1,036,800; the complex "
            "one and the withdrawn files of 2019 have 460,800."
        )
    return Content(_in_grid_order(sizes), npz.blocks(paths[0], "images"))


def _car_files(path: Path) -> dict[str, bytes]:
    """The contents of `data/cars`, from the archive or from any folder on the way to it."""

    def is_wanted(file: Path) -> bool:
        return file.name == "list.txt" or file.match("car_*_mesh.mat")

    if path.is_dir():
        places = (path / "data" / "cars", path / "cars", path)
        folder = next((place for place in places if (place / "list.txt").exists()), path)
        return {file.name: file.read_bytes() for file in folder.iterdir() if is_wanted(file)}
    found = {}
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            file = Path(member.name)
            is_car = file.parent.name == "cars" and is_wanted(file)
            if is_car and member.isfile() and member.size < _LARGEST_CAR_FILE:
                found[file.name] = archive.extractfile(member).read()  # type: ignore[union-attr]
    return found


def cars3d(paths: Sequence[Path], sizes: Sizes) -> Content:
    from scipy.io import matlab

    contents = _car_files(paths[0])
    # The list fixes the numbering of the cars; a folder's order depends on the file system.
    listed = [f"{name}.mat" for name in contents.get("list.txt", b"").decode().split()]
    if missing := [name for name in ("list.txt", *listed) if name not in contents]:
        raise UsageError(f"{paths[0]} lacks {missing[0]}.")
    if not 0 < len(listed) <= _MOST_CARS:
        raise UsageError(f"The list.txt of {paths[0]} names {len(listed):,} cars.")
    images = np.empty((4, 24, len(listed), 128, 128, 3), np.uint8)
    for car, name in enumerate(listed):
        try:
            views = matlab.loadmat(io.BytesIO(contents[name]), variable_names=["im"])["im"]
            if views.shape != _CAR_VIEWS:
                raise ValueError(f"its `im` has shape {views.shape}")
        except (OSError, KeyError, ValueError, TypeError, matlab.MatReadError) as error:
            raise UsageError(f"Cannot read {name} of {paths[0]}: {error}") from error
        images[:, :, car] = views.transpose(4, 3, 0, 1, 2)
    blocks = map(_shrunk, images.reshape(-1, *images.shape[2:]))
    return Content(
        _in_grid_order(images.shape[:3]), blocks, hashlib.sha256(images.data).hexdigest()
    )


def _open_norb(path: Path) -> tuple[IO[bytes], Sizes, str]:
    """A stream at the first element, with the shape and the type."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    stream = opener(path, "rb")
    code, rank = struct.unpack("<ii", stream.read(8))
    if code not in _NORB_TYPES or not 0 < rank <= 4:
        stream.close()
        raise UsageError(f"{path} is not one of SmallNORB's files.")
    # The header has room for three sizes even if fewer are used.
    sizes = np.frombuffer(stream.read(4 * max(3, rank)), "<i4")[:rank]
    return stream, tuple(sizes.tolist()), _NORB_TYPES[code]


def _norb_table(path: Path) -> np.ndarray:
    stream, shape, dtype = _open_norb(path)
    with stream:
        return np.frombuffer(stream.read(), dtype).reshape(shape)


def _norb_images(paths: Sequence[Path]) -> Iterator[np.ndarray]:
    for path in paths:
        stream, shape, dtype = _open_norb(path)
        with stream:
            if shape[1:] != _NORB_IMAGE:
                raise UsageError(f"{path} holds shape {shape}, and not pairs of 96x96 images.")
            while block := stream.read(512 * math.prod(_NORB_IMAGE)):
                yield _shrunk(np.frombuffer(block, dtype).reshape(-1, *_NORB_IMAGE)[:, 0])


def smallnorb(paths: Sequence[Path], sizes: Sizes) -> Content:
    """Both splits, from the first camera. `paths` are dat, cat and info for each."""
    category, info = (np.concatenate([_norb_table(p) for p in paths[kind::3]]) for kind in (1, 2))
    instance, elevation, azimuth, lighting = info.T
    factors = np.stack([category, elevation, azimuth // 2, lighting, instance], axis=1)
    return Content(factors, _norb_images(paths[::3]))
