"""`sweep`: many runs, their scores in one table, and the selected ones."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import filelock

from kerasgroup import datasets, environment, evaluation, files, methods, pixels, progress
from kerasgroup.datasets import benchmarks, loading
from kerasgroup.errors import UsageError, check_choice, check_integer
from kerasgroup.evaluation import catalogue
from kerasgroup.runs import Run
from kerasgroup.study import plans, pools, results, selection
from kerasgroup.workflows import run_metrics, sweep_worker
from kerasgroup.workflows.sweep_worker import Sweep

_SEEDS_A_GPU = 5
Show = Callable[[str], None]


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
    image_size: Any = None,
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
        given: `data`, `methods`, `k`, `seeds`, `steps`, `preset`, and settings of training or
            of evaluation. Several values of a training setting are each run.
    """
    folder = Path(os.path.abspath(os.path.expanduser(out)))
    flags = plans.with_study(study, given)
    flags["methods"] = list(map(methods.name_of, plans.several(flags["methods"])))
    for method in flags["methods"]:
        methods.check(method, flags.get("preset"))
    of_scoring = {field.name for field in dataclasses.fields(evaluation.Settings)} - {"seed"}
    scoring = evaluation.Settings.create(**{k: flags.pop(k) for k in of_scoring & flags.keys()})
    rule = _rule(folder, select, flags.get("seeds", 1))
    for name, value in {"workers": workers, "together": together}.items():
        check_integer(name, 1 if value is None else value, 1, 1024)
    if scheduler and workers:
        raise UsageError("--workers counts local processes; a Dask cluster brings its own.")
    plans.shard([], shard)
    size = image_size and pixels.read_size(image_size)
    shared = Sweep(
        folder, environment.select_backend(backend), _metrics(metrics, rule), scoring, size
    )
    names = plans.several(flags.pop("data"))
    # Planned without the benchmarks first, so that a mistake costs no download.
    outlines = [_outline(name, size) for name in names]
    planned = plans.jobs(outlines, **flags)
    if not dry_run:
        opened = [data if data.fingerprint else _opened(data.name, size) for data in outlines]
        planned = plans.jobs(opened, **flags)
    for data in dict.fromkeys(job.data for job in planned):
        progress.say(*(f"{data.label}: {note}" for note in data.notes))
    planned = plans.shard(planned, shard)
    left = [job for job in planned if not _is_done(shared, job)]
    from kerasgroup.training import config, devices

    for job in planned:
        if ":" in job.method:
            config.check_same_code(Run(folder / job.folder), job.method)
    gpus = 0 if scheduler else devices.gpu_count()
    slots = pools.local_slots(gpus, workers)
    show(f"{len(planned):,} runs, of which {len(planned) - len(left):,} are finished.")
    if dry_run:
        _estimate(shared, left, slots, show)
        return []
    _claim(folder, rule)
    tasks = plans.groups(left, together or (_SEEDS_A_GPU if gpus else 1))
    complete = functools.partial(sweep_worker.complete, shared)
    mapped = max((job.data.mapped_bytes for job in left), default=0)
    outcomes = (
        pools.on_cluster(complete, tasks, scheduler, mapped)
        if scheduler
        else pools.locally(complete, tasks, slots)
    )
    try:
        _follow(shared, outcomes, len(left), on_failure)
    finally:
        rows = _tabulate(folder, rule, scoring.udr_similarity)
    return rows


def _rule(folder: Path, select: str | None, seeds: Any) -> str:
    """The rule of selection, which lasts until another is named."""
    if select is None and (folder / "sweep.json").is_file():
        return files.read_json(folder / "sweep.json", "select")["select"]
    check_choice("select", select or "loss", selection.RULES)
    if select == "udr" and seeds == 1:
        raise UsageError("udr compares seeds: give --seeds=2 or more.")
    return select or "loss"


def _metrics(names: str | Sequence[str] | None, rule: str) -> list[str] | None:
    if names is None and rule != "downstream":
        return None
    known = [*catalogue.METRICS, *run_metrics.NAMES]
    asked = catalogue.read_names(catalogue.PAPER_SCORES if names is None else names, known)
    return list(dict.fromkeys([*asked, "selection_loss", *{rule} & set(selection.NEED_LABELS)]))


def _opened(name: Any, image_size: Any) -> plans.Data:
    if not isinstance(name, str | os.PathLike):
        raise UsageError("A sweep's workers open the data themselves: give a name or a path.")
    source = datasets.load(name, image_size=image_size)
    count = len(source.factor_names) if source.pairing == "factors" else 0
    return plans.Data(
        source.name,
        count,
        source.preprocessing.shape,
        source.fingerprint,
        source.mapped_bytes,
        tuple(source.notes),
    )


def _outline(name: Any, image_size: Any) -> plans.Data:
    published = benchmarks.BENCHMARKS.get(name.lower()) if loading.is_name(name) else None
    if published is None or benchmarks.is_prepared(name.lower()):
        return _opened(name, image_size)
    return plans.Data(name.lower(), len(published.factors), (64, 64, published.channels))


def _is_done(shared: Sweep, job: plans.Job) -> bool:
    record = results.read_record(shared.folder / job.folder)
    return record is not None and record["request"] == shared.request(job)


def _claim(folder: Path, rule: str) -> None:
    if not results.is_sweep(folder) and any(folder.glob("[!.]*")):
        raise UsageError(f"{folder} exists and is not a sweep. Choose another --out.")
    content = {"format_version": results.FORMAT_VERSION, "select": rule}
    files.write_json(folder / "sweep.json", content)


def _follow(shared: Sweep, outcomes: Any, total: int, report: Show) -> None:
    with contextlib.closing(outcomes), progress.bar("Sweep", total, "run") as bar:
        for jobs, outcome in outcomes:
            errors = outcome if isinstance(outcome, list) else [repr(outcome)] * len(jobs)
            for job, error in zip(jobs, errors, strict=True):
                if error is None and not _is_done(shared, job):
                    error = f"The worker's {shared.folder} is not this one. They must share a disk."
                if error is not None:
                    report(f"Failed: {job.folder}: {error.strip().splitlines()[-1]}")
                    earlier = results.read_record(shared.folder / job.folder)
                    # A request that is refused, such as for fewer steps, takes no result away.
                    if earlier is None or earlier["request"] is None:
                        shared.record(job, {}, error)
            bar.update(len(jobs))


def _tabulate(folder: Path, rule: str, similarity: str) -> list[results.Row]:
    # Shards end at any time, and the last to write must have seen them all.
    with filelock.FileLock(folder / ".lock"):
        rows = results.gather(folder)
        selection.mark(folder, rows, rule, similarity)
        results.write_table(folder / results.TABLE, rows)
        chosen = [row for row in rows if row.get("selected")]
        results.write_table(folder / results.SELECTED, chosen)
    return rows


def _estimate(shared: Sweep, jobs: list[plans.Job], slots: list[pools.Slot], show: Show) -> None:
    def kind(job: plans.Job) -> Any:
        others = {name: value for name, value in job.chosen.items() if name not in ("k", job.tuned)}
        return job.data.shape, job.method, repr(others)

    for job in jobs:
        show(str(job.folder))
    examples = list({kind(job): job for job in jobs}.values())
    costs = {}
    for job, cost in pools.locally(
        functools.partial(sweep_worker.estimate, shared), examples, slots
    ):
        if isinstance(cost, BaseException):
            raise UsageError(f"{job.folder} cannot run: {cost}")
        costs[kind(job)] = cost
    hours = sum(costs[kind(job)].seconds for job in jobs) / 3600
    at_once = max(1, min(len(slots), len(jobs)))
    show(
        f"{len(jobs):,} runs to make: about {hours:,.1f} worker-hours of training, or "
        f"{hours / at_once:,.1f} hours on {at_once} workers here, and "
        f"{sum(costs[kind(job)].bytes for job in jobs) / 1e9:,.1f} GB. Scoring comes on top."
    )
