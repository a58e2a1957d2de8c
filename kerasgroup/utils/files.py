"""Writing files so that a crash leaves the old content or the new, and never a part."""

import contextlib
import csv
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.errors import UsageError, introduced

PathLike = str | os.PathLike[str]
PARTIAL_PREFIX = ".partial-"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class NewerFormat(UsageError):
    """A file that a later release wrote."""


@contextlib.contextmanager
def atomic(
    destination: PathLike, publish: Callable[[Path, Path], object] = os.replace
) -> Iterator[Path]:
    """Yields a path for a new file or folder, for `publish` to rename to `destination`."""
    destination = Path(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    prefix = f"{PARTIAL_PREFIX}{destination.name[:64]}-"
    with tempfile.TemporaryDirectory(prefix=prefix, dir=destination.parent) as staging:
        path = Path(staging, destination.name)
        yield path
        # Without this, a power cut can keep the new name and lose the content.
        for written in filter(Path.is_file, [path, *path.rglob("*")]):
            with written.open("rb+") as stream:
                os.fsync(stream.fileno())
        publish(path, destination)


def remove_partial(folder: Path, name: str = "") -> None:
    """Removes what a crash left of `atomic`, for any destination or for one. Hold a lock."""
    for left in folder.glob(f"{PARTIAL_PREFIX}{name and f'{name}-'}*"):
        shutil.rmtree(left)


def check_replaceable(path: Path, is_ours: Callable[[Path], bool], command: str) -> None:
    """Refuses an output that would overwrite anything but that command's own, or an empty file."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_ours(path))):
        raise UsageError(
            f"This would overwrite the data in {path}, which `{command}` did not write. Choose "
            "another --out, or move that file away."
        )


def write_csv(destination: PathLike, rows: Iterable[Iterable[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.startswith(_FORMULA_STARTS)
        return f"'{cell}" if is_formula else cell

    with (
        atomic(destination) as path,
        path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as stream,
    ):
        csv.writer(stream).writerows(map(as_text, row) for row in rows)


def to_json(content: Any) -> str:
    # Settings made in a loop over np.arange are NumPy numbers.
    return json.dumps(content, indent=2, allow_nan=False, default=np.generic.item) + "\n"


def write_json(destination: PathLike, content: Any) -> None:
    with atomic(destination) as path:
        path.write_text(to_json(content), encoding="utf-8")


def holds(path: Path, *keys: str) -> bool:
    """Whether there is a JSON object with those keys."""
    try:
        read_json(path, *keys)
    except (OSError, UsageError):
        return False
    return True


def _check_keys(path: Path, content: object, keys: Sequence[str]) -> dict[str, Any]:
    if not isinstance(content, dict) or not set(keys) <= set(content):
        raise UsageError(f"{path} is damaged, or not ours: it should hold {', '.join(keys)}.")
    return content


def read_json(path: Path, *keys: str) -> dict[str, Any]:
    """Reads a JSON object that must hold `keys`."""
    with introduced(f"{path} is damaged", ValueError):
        content = json.loads(path.read_text(encoding="utf-8"))
    return _check_keys(path, content, keys)


def read_versioned(path: Path, newest: int, *keys: str) -> dict[str, Any]:
    """As `read_json`, for a file whose `format_version` must be `newest` or older."""
    content = read_json(path, "format_version")
    if (version := content["format_version"]) not in range(1, newest + 1):
        raise NewerFormat(
            f"{path} has format version {version}, and this kerasgroup reads up to version "
            f"{newest}. Upgrade kerasgroup."
        )
    return _check_keys(path, content, keys)
