"""Preparing and training from files of the published sizes and layouts. It needs 30 GB of disk."""

import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np

from benchmarks.harness import Bench, header, row
from kerasgroup import datasets

_SHAPE = (64, 64, 3)


def _write_shapes3d(path: Path) -> None:
    rooms, depth = datasets.load("rooms"), 15_000
    with h5py.File(path, "w") as file:
        images = file.create_dataset(
            "images", (len(rooms), *_SHAPE), "u1", chunks=(depth, 4, 4, 1), compression="gzip"
        )
        images[:depth] = rooms.observations(np.arange(depth))
        # Later blocks repeat the first, whose compressed chunks are copied as they are.
        for corner in np.ndindex(16, 16, 3):
            place = (4 * corner[0], 4 * corner[1], corner[2])
            _, chunk = images.id.read_direct_chunk((0, *place))
            for start in range(depth, len(rooms), depth):
                images.id.write_direct_chunk((start, *place), chunk)
        file["labels"] = rooms.factors(np.arange(len(rooms))).astype(float)


def _write_mpi3d(path: Path) -> None:
    count, block = 1_036_800, datasets.load("rooms").observations(np.arange(1600))
    with (
        zipfile.ZipFile(path, "w") as archive,
        archive.open("images.npy", "w", force_zip64=True) as member,
    ):
        layout = {"descr": "|u1", "fortran_order": False, "shape": (count, *_SHAPE)}
        np.lib.format.write_array_header_1_0(member, layout)
        for _ in range(count // len(block)):
            member.write(block.tobytes())


def published_sizes(bench: Bench) -> None:
    columns = ["Data", "Seconds to prepare", "Peak GB", "ms a step", "From a small file"]
    header("Files of the published size", columns)
    small, steps = bench.grid("64 px colour"), 3 * bench.options.steps
    for name, file, write in (
        ("shapes3d", "3dshapes.h5", _write_shapes3d),
        ("mpi3d_real", "mpi3d_real.npz", _write_mpi3d),
    ):
        write(path := bench.folder / file)
        prepared = bench.command("prepare", data=name, source=path, allow_unverified=True)
        path.unlink()
        mapped, in_memory = bench.train_step(name, steps), bench.train_step(small, steps)
        row(name, prepared.seconds, prepared.peak_gigabytes, mapped, in_memory)
        shutil.rmtree(bench.folder / "TFDS_DATA_DIR")
