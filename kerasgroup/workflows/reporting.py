"""`report`: a run or a sweep as one HTML page. Matplotlib is imported only when it is needed."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kerasgroup import datasets, progress
from kerasgroup.datasets import samplers
from kerasgroup.datasets.streams import PairBatches
from kerasgroup.errors import UsageError
from kerasgroup.evaluation.representation import Representation
from kerasgroup.files import PathLike
from kerasgroup.runs import Run
from kerasgroup.workflows import checking
from kerasgroup.workflows.trained import load_data, load_model

if TYPE_CHECKING:
    from kerasgroup.models import PairModel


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
    run, model = Run(run), load_model(run)
    source, settings = load_data(run, data, model.ready()), run.config()["settings"]
    progress.say(*source.notes)
    return of_run(run, model, source, datasets.batches(source, **samplers.usable(source, settings)))


def of_run(run: Run, model: "PairModel", source: datasets.Source, pairs: PairBatches) -> Path:
    from kerasgroup.report import run_figures

    data = Representation(model.encode, source)
    checking.ensure(run, data, model.steps_done)
    run_figures.draw(run, model, data, pairs)
    return refresh(run, model.steps_done)


def refresh(run: Run, steps: int) -> Path:
    """Writes the page from the figures that are there, and the newest scores."""
    from kerasgroup.report import run_page

    return run_page.write(run, steps)
