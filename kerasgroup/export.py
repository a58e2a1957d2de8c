"""Writes a `.keras` model as a SavedModel of plain TensorFlow operations."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import keras

from kerasgroup import environment, files, networks, runs
from kerasgroup.errors import UsageError
from kerasgroup.models import registry, stored


def export(model_file: Path, folder: Path, method: str = "") -> Path:
    """Adds the next numbered version to `folder`, and returns its path.

    Args:
        method: a `module:Class` whose module, if it can be found, may define custom layers.
    """
    environment.require("tensorflow", "Exporting a SavedModel")
    taken = [int(path.name) for path in runs.versions(folder)]
    destination = folder / str(max(taken, default=0) + 1)
    if keras.backend.backend() == "tensorflow":
        _write(model_file, destination, method)
        return destination
    # JAX would export a graph tied to this platform, and PyTorch none at all.
    process = subprocess.run(
        [sys.executable, "-m", __name__, model_file, destination, method],
        env=os.environ | {"KERAS_BACKEND": "tensorflow"},
        capture_output=True,
        text=True,
    )
    if process.returncode:
        cause = "\n".join(process.stderr.splitlines()[-3:])
        raise UsageError(f"TensorFlow could not export {model_file}:\n{cause}")
    return destination


def _write(model_file: Path, destination: Path, method: str) -> None:
    import tensorflow as tf

    registry.import_if_present(method)
    model = stored.load_networks(model_file)
    preprocessing = model.preprocessing
    name, dtype = ("vectors", "float32") if preprocessing.kind == "vector" else ("images", "uint8")

    def encode(observations: Any) -> dict[str, Any]:
        scaled = networks.scale_inputs(preprocessing, observations)
        return networks.run_encoder(model.encoder, scaled)

    archive = keras.export.ExportArchive()
    archive.track(model.encoder)
    signature = [tf.TensorSpec((None, *preprocessing.shape), dtype, name)]
    archive.add_endpoint("serving_default", encode, signature)
    with files.atomic(destination) as path:
        archive.write_out(str(path), verbose=False)
        info = {"step": model.trained_steps, "preprocessing": preprocessing.get_config()}
        files.write_json(path / runs.EXPORT_INFO, info)


if __name__ == "__main__":
    _write(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
