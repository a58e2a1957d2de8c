"""`signals`: a recording's latents over time, as two tables and a page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.datasets.loading import DataLike
from kerasgroup.datasets.readers import label_files
from kerasgroup.errors import UsageError
from kerasgroup.evaluation.representation import Representation
from kerasgroup.report import signals_page
from kerasgroup.runs import Run
from kerasgroup.runs.loading import load_data, load_model
from kerasgroup.signals import recording
from kerasgroup.signals.output import SignalsFolder
from kerasgroup.utils import files, progress


def signals(
    run: files.PathLike,
    out: files.PathLike,
    *,
    data: DataLike = None,
    labels: files.PathLike | None = None,
    show: Callable[[str], None] = print,
    **excerpt: Any,
) -> Path:
    """Writes `signals.csv`, `events.csv` and `signals.html` into `out`; returns the page's path.

    Args:
        data: a recording; by default the run's own.
        labels: a CSV file keyed by `seconds`, `frame` or `file`, with a column for each label.
        show: called with each line of what was found.
        excerpt: `start`, `end`, `fps`, `columns` or `missing`, in place of the run's own.
    """
    run = Run(run)
    folder = SignalsFolder(out)
    scaling = run.preprocessing()
    source = load_data(run, data, scaling, **excerpt)
    if source.pairing != "sequence":
        raise UsageError(f"{source.name} is no recording in order. `encode` writes its codes.")
    given, notes = label_files.read(Path(labels).expanduser(), source) if labels else ({}, [])
    progress.say(*source.notes, *notes)
    codes = Representation(load_model(run).encode, source).codes(np.arange(len(source)))
    spreads = recording.active_spreads(codes, (run.verdict() or {}).get("spreads"))
    found = recording.Signals.of(source, codes, spreads, given)
    with files.atomic(folder.signals, folder.publish) as staged:
        found.write_signals(staged)
    with files.atomic(folder.events, folder.publish) as staged:
        found.write_events(staged)
    with files.atomic(folder.page, folder.publish) as staged:
        signals_page.write(staged, found, run, scaling, [*source.notes, *notes])
    show(
        f"{len(codes):,} frames, {len(spreads)} active latents, {len(found.events.start):,} events."
    )
    for title, each in found.namings.items():
        show(f"{title}: {each.finding}")
    return folder.page
