"""Writing a model in a format, whole or not at all, whichever backend Keras is on."""

import os
import subprocess
import sys
from pathlib import Path

import keras

from kerasgroup import runs
from kerasgroup.errors import UsageError, check_choice
from kerasgroup.utils import environment, files


def _saved_model(model_file: files.PathLike, folder: Path, method: str) -> Path:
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


def _is_our_onnx(path: Path) -> bool:
    with path.open("rb") as stream:
        # The producer's name follows the version number.
        return b"\x12\x0akerasgroup" in stream.read(32)


def _onnx(model_file: files.PathLike, file: Path, method: str) -> Path:
    from kerasgroup.export import onnx_file

    with files.atomic(file) as staged:
        onnx_file.write(model_file, staged, method)
    return file


FORMATS = {"saved_model": _saved_model, "onnx": _onnx}


def export(
    model_file: files.PathLike, out: files.PathLike, method: str = "", format: str | None = None
) -> Path:
    """Writes a `.keras` model for use elsewhere, and returns the path of what it wrote.

    Args:
        out: a folder, which gets a SavedModel as its next numbered version; or an `.onnx` file.
        method: a `module:Class` that, if it can be found, supplies custom layers and `changed`.
        format: "saved_model" or "onnx"; by default as the ending of `out` says.
    """
    out = Path(out)
    is_onnx = out.suffix.lower() == ".onnx"
    check_choice("format", format := format or ("onnx" if is_onnx else "saved_model"), FORMATS)
    if is_onnx != (format == "onnx"):
        raise UsageError(f"--out must end in .onnx for --format=onnx, and only then; got {out}.")
    if is_onnx:
        files.check_replaceable(out, _is_our_onnx, "export")
    environment.require("tensorflow", "Exporting")
    if keras.backend.backend() == "tensorflow":
        return FORMATS[format](model_file, out, method)
    # JAX would export a graph tied to this platform, and PyTorch none at all.
    process = subprocess.run(
        [sys.executable, "-m", __package__, model_file, out, method],
        env=os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    if process.returncode:
        cause = "\n".join(process.stderr.splitlines()[-3:])
        raise UsageError(f"TensorFlow could not export {model_file}:\n{cause}")
    return out if is_onnx else out / process.stdout.split()[-1]
