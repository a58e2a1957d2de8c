"""`sweep`: many runs, their scores in one table, and the selected ones."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kerasgroup import evaluation, methods
from kerasgroup.datasets import excerpt
from kerasgroup.errors import UsageError, check_integer
from kerasgroup.preprocessing import pixels
from kerasgroup.preprocessing.pixels import SizeLike
from kerasgroup.sweeps import coordinator, plans, pools, results
from kerasgroup.sweeps.coordinator import Show
from kerasgroup.sweeps.worker import Sweep
from kerasgroup.utils import environment, files


def sweep(
    out: files.PathLike = "runs/sweep",
    *,
    study: str | None = None,
    metrics: str | Sequence[str] | None = None,
    select: str | None = None,
    dry_run: bool = False,
    scheduler: str | None = None,
    shard: str | None = None,
    workers: int | None = None,
    together: int | None = None,
    backend: str | None = None,
    image_size: SizeLike | None = None,
    show: Show = lambda line: None,
    on_failure: Show = print,
    **given: Any,
) -> list[results.Row]:
    """Makes the runs that are not finished yet, and returns the rows of `results.csv`.

    Args:
        select: "loss" or "udr"; or, for the unpaired baselines, "dci" or "downstream".
        workers: local processes; by default one a GPU, or else one a core.
        together: how many seeds share a compiled step; by default 5 on a GPU, and else 1.
        on_failure: called with a line for each run that fails; the others go on.
        given: `data`, `methods`, `k`, `seeds`, `steps`, `preset`, options of `datasets.load`,
            and settings of training or of evaluation. Several values of a training setting are
            each run.
    """
    folder = Path(os.path.abspath(os.path.expanduser(out)))
    size = image_size and pixels.read_size(image_size)
    reading = (("image_size", size), *excerpt.taken_from(given).items())
    flags = plans.with_study(study, given)
    flags["methods"] = list(map(methods.name_of, plans.several(flags["methods"])))
    for method in flags["methods"]:
        methods.check(method, flags.get("preset"))
    of_scoring = {field.name for field in dataclasses.fields(evaluation.Settings)} - {"seed"}
    scoring = evaluation.Settings.create(**{k: flags.pop(k) for k in of_scoring & flags.keys()})
    rule = coordinator.selection_rule(folder, select, flags.get("seeds", 1))
    for name, value in {"workers": workers, "together": together}.items():
        check_integer(name, 1 if value is None else value, 1, 1024)
    if scheduler and workers:
        raise UsageError("--workers counts local processes; a Dask cluster brings its own.")
    plans.shard([], shard)
    shared = Sweep(
        folder,
        environment.select_backend(backend),
        coordinator.metric_names(metrics, rule),
        scoring,
        reading,
    )
    planned = plans.shard(coordinator.plan(shared, flags, opens_benchmarks=not dry_run), shard)
    left = coordinator.unfinished(shared, planned)
    from kerasgroup.backend import active

    gpus = 0 if scheduler else active.gpu_count()
    slots = pools.local_slots(gpus, workers)
    show(f"{len(planned):,} runs, of which {len(planned) - len(left):,} are finished.")
    if dry_run:
        coordinator.estimate(shared, left, slots, show)
        return []
    groups = plans.groups(left, together or (coordinator.SEEDS_A_GPU if gpus else 1))
    return coordinator.run(shared, groups, rule, scheduler or slots, on_failure)
