"""Writes small files in each publisher's layout. Every image shows its own factors."""

import dataclasses
import gzip
import hashlib
import io
import struct
import tarfile

import h5py
import numpy as np
import scipy.io
from support import full_grid

from kerasgroup.datasets.benchmarks import BENCHMARKS

SIZES = {
    "dsprites": (3, 2, 2, 2, 2),
    "cars3d": (4, 24, 2),
    "smallnorb": (2, 2, 3, 2),
    "shapes3d": (2, 2, 2, 2, 2, 3),
    "mpi3d_complex": (2,) * 7,
} | {f"mpi3d_{variant}": (3, *(2,) * 6) for variant in ("toy", "realistic", "real")}


def pictures(factors, side, channels):
    """A flat shade from the factors, which survives any resizing."""
    shades = (factors @ 3 ** np.arange(factors.shape[1]) % 251).astype(np.uint8)
    return np.broadcast_to(shades[:, None, None, None], (len(factors), side, side, channels))


def norb_bytes(array):
    code = 0x1E3D4C55 if array.dtype == np.uint8 else 0x1E3D4C54
    sizes = [*array.shape, 1, 1][: max(3, array.ndim)]
    return struct.pack(f"<{2 + len(sizes)}i", code, array.ndim, *sizes) + array.tobytes()


def write_smallnorb(paths, factors):
    for split, toys in enumerate(([4, 6, 7, 8, 9], [0, 1, 2, 3, 5])):
        rows = np.array([(*row, toy) for row in factors for toy in toys], "<i4")
        rows = np.random.default_rng(split).permutation(rows)
        images = pictures(rows[:, :4], 96, 1)[..., 0].copy()
        images[:, -24:] = rows[:, 4, None, None]
        info = (rows[:, [4, 1, 2, 3]] * [1, 1, 2, 1]).astype("<i4")
        parts = (np.stack([images, ~images], axis=1), rows[:, 0], info)
        for path, array in zip(paths[3 * split :], parts, strict=False):
            path.write_bytes(gzip.compress(norb_bytes(array), 1))


def write_cars3d(path, factors):
    images = pictures(factors, 128, 3).reshape(4, 24, 2, 128, 128, 3)
    members = {"list.txt": b"car_002_mesh\ncar_007_mesh\n"}
    for car, number in ((1, 7), (0, 2)):
        views = {"im": np.einsum("eahwc->hwcae", images[:, :, car])}
        scipy.io.savemat(stream := io.BytesIO(), views, do_compression=True)
        members[f"car_{number:03d}_mesh.mat"] = stream.getvalue()
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            (member := tarfile.TarInfo(f"data/cars/{name}")).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return hashlib.sha256(images.tobytes()).hexdigest()


def publish(name, folder, address):
    """Writes the files, and returns the benchmark as if these were the published ones."""
    real, factors, digest = BENCHMARKS[name], full_grid(*SIZES[name]), None
    paths = [folder / file.name for file in real.files]
    images = pictures(factors, 64, real.channels)
    if name == "smallnorb":
        write_smallnorb(paths, factors)
    elif name == "cars3d":
        digest = write_cars3d(paths[0], factors)
    elif name.startswith("mpi3d"):
        np.savez(paths[0], images=images)
    else:
        with h5py.File(paths[0], "w") as file:
            if name == "dsprites":
                file.create_dataset("imgs", data=images[..., 0], chunks=(16, 2, 4))
                file["latents/classes"] = np.insert(factors, 0, 0, axis=1)
            else:
                file.create_dataset("images", data=images, chunks=(32, 4, 4, 1), compression="gzip")
                file["labels"] = factors * 0.1 - 30
    files = tuple(
        file._replace(
            url=file.url and f"{address}/{file.name}",
            checksums=file.checksums and (f"md5:{hashlib.md5(path.read_bytes()).hexdigest()}",),
        )
        for file, path in zip(real.files, paths, strict=True)
    )
    sizes = dict(zip(real.factors, SIZES[name], strict=True))
    return dataclasses.replace(real, files=files, factors=sizes, digest=digest)
