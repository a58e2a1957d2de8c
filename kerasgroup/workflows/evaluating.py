"""`evaluate`: scores as a JSON file and a table."""

import itertools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kerasgroup.datasets.loading import DataLike
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import (
    Settings,
    catalogue,
    model_agreement,
    model_metrics,
    run_check,
    targets,
)
from kerasgroup.runs import Run
from kerasgroup.utils.files import PathLike


def evaluate(
    run: PathLike | Sequence[PathLike] | None = None,
    *,
    saved_model: PathLike | None = None,
    codes: PathLike | None = None,
    data: DataLike = None,
    labels: PathLike | None = None,
    metrics: str | Sequence[str] | None = None,
    out: PathLike | None = None,
    show: Callable[[str], None] = lambda line: None,
    **given: Any,
) -> Any:
    """Scores one of `run`, `saved_model` or `codes`, saving each result as soon as it is ready.

    Args:
        run: a run folder, or several, which `udr` needs.
        labels: a CSV file, as for `signals`. The default metric is then `readout`, and any other
            takes the labels for its factors.
        out: the JSON file to add to; by default the run's `scores.json`, if `data` is its own.
        show: called with each line of the table.
        given: fields of `evaluation.Settings`.

    Returns:
        The scores by metric; for several runs, a list of those.
    """
    settings = Settings.create(**given)
    known = [*catalogue.METRICS, *targets.RUN_METRICS, "readout"]
    metrics = "readout" if labels is not None and metrics is None else metrics
    wanted = None if metrics is None else catalogue.read_names(metrics, known)
    runs = [run] if isinstance(run, str | os.PathLike) else list(run or [])
    _check_combination(runs, saved_model, codes, data, wanted or [], out)
    if labels is None and "readout" in (wanted or []):
        raise UsageError("readout needs --labels.")
    if codes is not None and labels is not None:
        raise UsageError(
            "--labels needs the frames' names and times, so give --run or --saved_model."
        )
    if codes is not None:
        scored = [targets.from_codes(codes)]
    elif saved_model is not None:
        scored = [targets.from_saved_model(saved_model, data)]
    else:
        scored = [targets.from_run(Run(path), data) for path in runs]
    if out is not None:
        scored[0].scores_file = Path(out).expanduser()
    for target in scored if labels is not None else ():
        from kerasgroup.evaluation import labelled  # Arrow is slow to import.

        labelled.add(target, Path(labels or "").expanduser())
    if "udr" in (wanted or []):
        model_agreement.add_udr(scored, settings)
    results = []
    for target, path in itertools.zip_longest(scored, runs):
        results.append(targets.score(target, wanted, settings, show))
        if path is not None:
            _conclude(Run(path), target, show)
    return results if len(results) > 1 else results[0]


def _conclude(run: Run, target: targets.Target, show: Callable[[str], None]) -> None:
    """Ends with the run's verdict, and brings its page up to date."""
    steps = target.origin["step"]
    is_new = os.access(run.path, os.W_OK) and run_check.ensure(run, target.representation, steps)
    for line in run_check.lines(run):
        show(line)
    if (is_new or target.scores_file == run.scores_file) and run.report_file.exists():
        from kerasgroup.report import run_page

        run_page.write(run, steps)


def _check_combination(
    runs: list[Any], saved_model: Any, codes: Any, data: DataLike, wanted: list[str], out: Any
) -> None:
    if [bool(runs), saved_model is not None, codes is not None].count(True) != 1:
        raise UsageError("Give exactly one of --run, --saved_model and --codes.")
    if codes is not None and data is not None:
        raise UsageError("--codes brings its own factors, so --data has no use with it.")
    if (of_runs := [name for name in wanted if name in model_metrics.NAMES]) and not runs:
        raise UsageError(f"{of_runs[0]} needs the whole model: give --run.")
    if "udr" in wanted and len(runs) < 2:
        raise UsageError("udr compares runs: give --run two or more times.")
    if out is not None and len(runs) > 1:
        raise UsageError("Several runs each write their own scores.json, so leave out --out.")
