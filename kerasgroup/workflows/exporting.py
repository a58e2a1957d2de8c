"""`export`: a run's model as a SavedModel or an ONNX file."""

from pathlib import Path

from kerasgroup.runs import Run
from kerasgroup.utils.files import PathLike


def export(run: PathLike, out: PathLike | None = None, format: str | None = None) -> Path:
    """Writes a run's model for use elsewhere, and returns the path of what it wrote.

    Args:
        out: the folder that gets a SavedModel as its next version, by default the run's
            `saved_model`; or an `.onnx` file, by default the run's `model.onnx`.
        format: "saved_model" or "onnx"; by default as the ending of `out` says.
    """
    run = Run(run)
    method = run.finished_config()["settings"]["method"]
    from kerasgroup import export as exporter

    format = format and format.lower()
    own = run.onnx_file if format == "onnx" else run.saved_models
    return exporter.export(run.model_file, Path(out or own).expanduser(), method, format)
