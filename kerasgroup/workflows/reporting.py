"""`report`: a run or a sweep as one HTML page. Matplotlib is imported only when it is needed."""

from pathlib import Path
from typing import Any

from kerasgroup import datasets
from kerasgroup.datasets.pairing import samplers
from kerasgroup.errors import UsageError
from kerasgroup.runs import Run
from kerasgroup.runs.loading import load_data, load_model
from kerasgroup.utils import progress
from kerasgroup.utils.files import PathLike


def report(run: PathLike | None = None, *, sweep: PathLike | None = None, data: Any = None) -> Path:
    """Writes `report.html` and `figures/` into the folder, and returns the page's path.

    Args:
        data: a run's data, if it is no longer where it was.
    """
    if sweep is not None and run is None and data is None:
        from kerasgroup.report import sweep_page

        return sweep_page.write(Path(sweep).expanduser())
    if run is None or sweep is not None:
        raise UsageError("Give either --run, with --data if that has moved, or --sweep.")
    run = Run(run)
    model = load_model(run)
    source = load_data(run, data, model.ready())
    settings = run.config()["settings"]
    progress.say(*source.notes)
    from kerasgroup.report import run_figures

    pairs = datasets.batches(source, **samplers.usable(source, settings))
    return run_figures.write_with_page(run, model, source, pairs)
