"""From a publisher's files to a memory-mapped copy under TFDS's data folder."""

import math
import os
import re
import struct
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.datasets import stores
from kerasgroup.datasets.benchmarks import downloads, parsers
from kerasgroup.datasets.benchmarks.definitions import BENCHMARKS, Benchmark
from kerasgroup.datasets.grid import FactorGrid, value_indices
from kerasgroup.datasets.sources import ArraySource
from kerasgroup.errors import UsageError, check_choice
from kerasgroup.utils import progress
from kerasgroup.utils.files import PathLike

_DAMAGE = (EOFError, OSError, IndexError, ValueError, struct.error, tarfile.TarError, zlib.error)


def _folder(name: str, data_dir: PathLike | None = None) -> Path:
    root = Path(data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets")
    return root.expanduser() / "kerasgroup" / name


def is_prepared(name: str) -> bool:
    return stores.read(_folder(name)) is not None


def prepare(
    name: str,
    source: PathLike | None = None,
    *,
    allow_unverified: bool = False,
    data_dir: PathLike | None = None,
) -> ArraySource:
    """Opens a benchmark, preparing it first if there is no copy yet.

    Args:
        source: the publisher's file, or a folder that holds its files, in place of a download.
            It replaces an unverified copy; a verified one is kept.
        allow_unverified: accept a `source` that is not known to be the published data.
        data_dir: by default `TFDS_DATA_DIR`, or `~/tensorflow_datasets`.
    """
    check_choice("benchmark", name, BENCHMARKS)
    benchmark = BENCHMARKS[name]
    paths = None if source is None else local_files(name, Path(source).expanduser())

    def fill(folder: Path) -> dict[str, Any]:
        if paths is not None:
            return _write(name, paths, folder, _doubt_files(name, paths), allow_unverified)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            try:
                fetched = [downloads.download(file, Path(scratch)) for file in benchmark.files]
                return _write(name, fetched, folder, None, False)
            except (downloads.DownloadError, UsageError) as error:
                raise UsageError(f"Cannot get {name}: {error}\n{instructions(name)}") from error

    store = stores.ensure(
        _folder(name, data_dir),
        fill,
        lambda store: paths is None or store.facts["verified"],
    )
    with (store.folder / "factors.npy").open("rb") as stream:
        factors = np.load(stream)
    count = len(benchmark.factors)
    opened = ArraySource(store, factors[:, :count], list(benchmark.factors), name)
    if benchmark.variants > 1 and (with_variants := FactorGrid.from_factors(factors)):
        opened.grid = with_variants.with_last_as_variant()
    opened.is_published = store.facts["verified"]
    if not opened.is_published:
        opened.notes = [f"This copy of {name} is unverified: {store.facts['doubt']}."]
    return opened


def instructions(name: str) -> str:
    benchmark = BENCHMARKS[name]
    wanted = (
        file.url or f"{file.name}, linked from {benchmark.homepage}" for file in benchmark.files
    )
    return "\n  ".join(["Fetch by other means:", *wanted]) + (
        f"\nThen run: kerasgroup prepare --data={name} --source=FILE_OR_FOLDER"
    )


def local_files(name: str, source: Path) -> list[Path]:
    """The benchmark's files, given one of them or their folder."""
    files = BENCHMARKS[name].files
    if not source.exists():
        raise UsageError(f"{source} does not exist.")
    if source.is_file() and len(files) == 1:
        return [source]
    folder = source if source.is_dir() else source.parent
    paths = []
    for file in files:
        names = [file.name, *file.other_names]
        found = [folder / each for each in names if (folder / each).is_file()]
        if not found and BENCHMARKS[name].digest and any(folder.rglob("list.txt")):
            found = [folder]  # Cars3D, unpacked.
        if not found:
            raise UsageError(f"{folder} lacks {' or '.join(names)}.")
        paths.append(found[0])
    return paths


def _doubt_files(name: str, paths: list[Path]) -> str | None:
    """Why these files may not be the published ones."""
    benchmark = BENCHMARKS[name]
    if benchmark.name_pattern:
        named = [
            other
            for other, each in BENCHMARKS.items()
            if each.name_pattern and re.search(each.name_pattern, paths[0].name.lower())
        ]
        if named and name not in named:
            raise UsageError(f"By its name, {paths[0]} is {named[0]} and not {name}.")
        if not named:
            return f"only its name could say which variant {paths[0].name} is, and it doesn't"
    if benchmark.digest is None:
        for path, file in zip(paths, benchmark.files, strict=True):
            if not downloads.matches(path, file):
                return f"{path.name} does not have the published checksum"
    return None


def _doubt_content(benchmark: Benchmark, factors: np.ndarray, digest: str | None) -> str | None:
    sizes = [*benchmark.factors.values(), *[benchmark.variants] * (benchmark.variants > 1)]
    grid = FactorGrid.from_factors(factors)
    if grid is None or list(grid.sizes) != sizes:
        return f"its {len(factors):,} images are not the full grid of {math.prod(sizes):,}"
    return None if digest == benchmark.digest else "its pixels are not the published ones"


def _write(
    name: str, paths: list[Path], folder: Path, doubt: str | None, allow_unverified: bool
) -> dict[str, Any]:
    benchmark = BENCHMARKS[name]
    shape = (parsers.SIDE, parsers.SIDE, benchmark.channels)

    def checked(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        for block in blocks:
            block = block[..., None] if block.ndim == 3 else block
            if block.shape[1:] != shape or block.dtype != np.uint8:
                raise ValueError(
                    f"its images are {block.dtype} {block.shape[1:]}, not uint8 {shape}"
                )
            bar.update(len(block))
            yield block

    try:
        content = benchmark.read(paths, tuple(benchmark.factors.values()))
        factors = value_indices(content.factors).astype(np.int16)
        if factors.shape[1] != len(benchmark.factors) + (benchmark.variants > 1):
            raise ValueError(f"it has {factors.shape[1]} columns of labels")
        doubt = doubt or _doubt_content(benchmark, factors, content.digest)
        if doubt and not allow_unverified:
            raise UsageError(
                f"This is not known to be {name}: {doubt}. With --allow_unverified it is used "
                "anyway, marked so, and never compared with published figures."
            )
        stores.check_room(folder, len(factors) * math.prod(shape))
        with progress.bar(f"Preparing {name}", len(factors), "image") as bar:
            facts = stores.write(folder, checked(content.blocks))
        if facts["shape"][0] != len(factors):
            raise ValueError(f"it has {facts['shape'][0]:,} images for {len(factors):,} labels")
    except UsageError:
        raise
    except _DAMAGE as error:
        where = paths[0] if len(paths) == 1 else paths[0].parent
        raise UsageError(
            f"Cannot read {name} from {where}: {error}. "
            f"It should be laid out like the published {benchmark.files[0].name}."
        ) from error
    np.save(folder / "factors.npy", factors)
    return facts | {"verified": doubt is None, "doubt": doubt}
