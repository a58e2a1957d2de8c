"""`report`: a run or a sweep as one HTML page. Matplotlib is imported only when it is needed."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from kerasgroup import datasets
from kerasgroup.datasets.loading import DataLike
from kerasgroup.datasets.pairing import samplers
from kerasgroup.errors import UsageError
from kerasgroup.runs import Run
from kerasgroup.runs.loading import load_data, load_model
from kerasgroup.utils import progress
from kerasgroup.utils.files import PathLike

if TYPE_CHECKING:
    from kerasgroup.models import PairModel


def report(
    run: "PathLike | PairModel | None" = None,
    *,
    sweep: PathLike | None = None,
    data: DataLike = None,
    out: PathLike | None = None,
) -> Path:
    """Writes `report.html` and `figures/` into the folder, and returns the page's path.

    Args:
        run: a run folder; or a model from `fit`, which is then saved as a run in `out`.
        data: a run's data, if it is no longer where it was. For a model, by default the source
            that it was fitted to.
    """
    if sweep is not None and run is None and data is None:
        from kerasgroup.report import sweep_page

        return sweep_page.write(Path(sweep).expanduser())
    if run is None or sweep is not None:
        raise UsageError("Give either --run, with --data if that has moved, or --sweep.")
    if isinstance(run, str | os.PathLike) == (out is not None):
        raise UsageError("A model needs `out`, a folder to save it in. A run is its own folder.")
    if isinstance(run, str | os.PathLike):
        model = load_model(run := Run(run))
        source = load_data(run, data, model.ready())
    else:
        from kerasgroup.training import adopting

        model = run
        source = adopting.adopt(model, data, run := Run(out or ""))
    settings = run.config()["settings"]
    progress.say(*source.notes)
    from kerasgroup.report import run_figures

    pairs = datasets.batches(source, **samplers.usable(source, settings))
    return run_figures.write_with_page(run, model, source, pairs)
