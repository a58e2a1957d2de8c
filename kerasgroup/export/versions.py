"""Adding a version to a folder in TensorFlow Serving's layout."""

import os
import subprocess
import sys
from pathlib import Path

import keras

from kerasgroup import runs
from kerasgroup.errors import UsageError
from kerasgroup.utils import environment, files


def export(model_file: files.PathLike, folder: files.PathLike, method: str = "") -> Path:
    """Writes a `.keras` model as the next numbered version in `folder`, and returns its path.

    Args:
        method: a `module:Class` that, if it can be found, supplies custom layers and `changed`.
    """
    environment.require("tensorflow", "Exporting a SavedModel")
    folder = Path(folder)
    if keras.backend.backend() != "tensorflow":
        return folder / _export_elsewhere(model_file, folder, method)
    import tensorflow as tf

    from kerasgroup.export import signatures

    published: list[Path] = []
    with files.atomic(
        folder / "model", lambda staged, _: published.append(_number(staged, folder))
    ) as staged:
        try:
            signatures.write(model_file, staged, method)
        except tf.errors.OpError as error:
            cause = error.message.splitlines()[0].rpartition("; ")[2]
            raise UsageError(f"Cannot write the SavedModel in {folder}: {cause}") from error
    return published[0]


def _number(staged: Path, folder: Path) -> Path:
    version = max((int(path.name) for path in runs.versions(folder)), default=0)
    while True:
        version += 1
        try:
            return staged.rename(folder / str(version))
        except OSError:
            # Another export may have taken the number; a rename never replaces its files.
            if not (folder / str(version)).exists():
                raise


def _export_elsewhere(model_file: files.PathLike, folder: Path, method: str) -> str:
    """JAX would export a graph tied to this platform, and PyTorch none at all."""
    process = subprocess.run(
        [sys.executable, "-m", __package__, model_file, folder, method],
        env=os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    if process.returncode:
        cause = "\n".join(process.stderr.splitlines()[-3:])
        raise UsageError(f"TensorFlow could not export {model_file}:\n{cause}")
    return process.stdout.split()[-1]
