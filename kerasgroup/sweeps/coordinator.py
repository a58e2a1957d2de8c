"""What the process that starts a sweep does: planning, handing out runs, and the table."""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import filelock

from kerasgroup import datasets
from kerasgroup.datasets import benchmarks, loading
from kerasgroup.errors import UsageError, check_choice
from kerasgroup.evaluation import catalogue, model_metrics
from kerasgroup.runs import Run
from kerasgroup.sweeps import plans, pools, results, selection, worker
from kerasgroup.sweeps.worker import Reading, Sweep
from kerasgroup.utils import files, progress

SEEDS_A_GPU = 5
Show = Callable[[str], None]


def selection_rule(folder: Path, select: str | None, seeds: Any) -> str:
    """The rule of selection, which lasts until another is named."""
    if select is None and (folder / "sweep.json").is_file():
        return files.read_json(folder / "sweep.json", "select")["select"]
    check_choice("select", select or "loss", selection.RULES)
    if select == "udr" and seeds == 1:
        raise UsageError("udr compares seeds: give --seeds=2 or more.")
    return select or "loss"


def metric_names(names: str | Sequence[str] | None, rule: str) -> list[str] | None:
    if names is None and rule != "downstream":
        return None
    known = [*catalogue.METRICS, *model_metrics.NAMES]
    asked = catalogue.read_names(catalogue.PAPER_SCORES if names is None else names, known)
    return list(dict.fromkeys([*asked, "selection_loss", *{rule} & set(selection.NEED_LABELS)]))


def _opened(name: Any, reading: Reading) -> plans.Data:
    if not isinstance(name, str | os.PathLike):
        raise UsageError("A sweep's workers open the data themselves: give a name or a path.")
    source = datasets.load(name, **dict(reading))
    count = len(source.factor_names) if source.pairing == "factors" else 0
    return plans.Data(
        source.name,
        count,
        source.preprocessing.shape,
        source.fingerprint,
        source.mapped_bytes,
        tuple(source.notes),
    )


def _outline(name: Any, reading: Reading) -> plans.Data:
    published = benchmarks.BENCHMARKS.get(name.lower()) if loading.is_name(name) else None
    if published is None or benchmarks.is_prepared(name.lower()):
        return _opened(name, reading)
    return plans.Data(name.lower(), len(published.factors), (64, 64, published.channels))


def _is_done(shared: Sweep, job: plans.Job) -> bool:
    record = results.read_record(shared.folder / job.folder)
    return record is not None and record["request"] == shared.request(job)


def plan(shared: Sweep, flags: dict[str, Any], opens_benchmarks: bool) -> list[plans.Job]:
    """Every run that the flags ask for. A benchmark that is not opened is not downloaded."""
    outlines = [_outline(name, shared.reading) for name in plans.several(flags.pop("data"))]
    # Planned without the benchmarks first, so that a mistake costs no download.
    planned = plans.jobs(outlines, **flags)
    if opens_benchmarks:
        opened = [d if d.fingerprint else _opened(d.name, shared.reading) for d in outlines]
        planned = plans.jobs(opened, **flags)
    for data in dict.fromkeys(job.data for job in planned):
        progress.say(*(f"{data.label}: {note}" for note in data.notes))
    return planned


def unfinished(shared: Sweep, planned: list[plans.Job]) -> list[plans.Job]:
    from kerasgroup.runs import config

    for job in planned:
        if ":" in job.method:
            config.check_same_code(Run(shared.folder / job.folder), job.method)
    return [job for job in planned if not _is_done(shared, job)]


def run(
    shared: Sweep,
    groups: list[list[plans.Job]],
    rule: str,
    workers: str | list[pools.Slot],
    on_failure: Show,
) -> list[results.Row]:
    """Makes the runs on local workers, or on those of a Dask scheduler, and returns the table."""
    _claim(shared.folder, rule)
    complete = functools.partial(worker.complete, shared)
    if isinstance(workers, str):
        mapped = max((group[0].data.mapped_bytes for group in groups), default=0)
        outcomes = pools.on_cluster(complete, groups, workers, mapped)
    else:
        outcomes = pools.locally(complete, groups, workers)
    try:
        _follow(shared, outcomes, sum(map(len, groups)), on_failure)
    finally:
        rows = _tabulate(shared.folder, rule, shared.scoring.udr_similarity)
    return rows


def _claim(folder: Path, rule: str) -> None:
    if not results.is_sweep(folder) and any(folder.glob("[!.]*")):
        raise UsageError(f"{folder} exists and is not a sweep. Choose another --out.")
    content = {"format_version": results.FORMAT_VERSION, "select": rule}
    files.write_json(folder / "sweep.json", content)


def _follow(shared: Sweep, outcomes: pools.Outcomes, total: int, report: Show) -> None:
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


def estimate(shared: Sweep, jobs: list[plans.Job], slots: list[pools.Slot], show: Show) -> None:
    def kind(job: plans.Job) -> Any:
        others = {name: value for name, value in job.chosen.items() if name not in ("k", job.tuned)}
        return job.data.shape, job.method, repr(others)

    for job in jobs:
        show(str(job.folder))
    examples = list({kind(job): job for job in jobs}.values())
    costs = {}
    for job, cost in pools.locally(functools.partial(worker.estimate, shared), examples, slots):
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
