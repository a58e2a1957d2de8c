"""`export`: a run's model as a SavedModel."""

from pathlib import Path

from kerasgroup.runs import Run
from kerasgroup.utils.files import PathLike


def export(run: PathLike, out: PathLike | None = None) -> Path:
    """Writes a SavedModel as the next version in `out`, by default the run's `saved_model`."""
    run = Run(run)
    method = run.finished_config()["settings"]["method"]
    from kerasgroup import export as exporter

    folder = run.saved_models if out is None else Path(out).expanduser()
    return exporter.export(run.model_file, folder, method)
