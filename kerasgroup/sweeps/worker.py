"""What a worker process of a sweep does. It keeps its data and compiled step between runs."""

import dataclasses
import functools
import os
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kerasgroup import datasets, evaluation
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import model_agreement, run_check, targets
from kerasgroup.runs import Run
from kerasgroup.sweeps import results
from kerasgroup.sweeps.plans import Data, Job
from kerasgroup.utils import environment, files

if TYPE_CHECKING:
    from kerasgroup.models import PairModel
    from kerasgroup.training.session import Session, Trainer

_TIMED_STEPS = 5
# The keywords of `datasets.load`, in a form that can key a cache.
Reading = tuple[tuple[str, Any], ...]


@dataclasses.dataclass(frozen=True)
class Sweep:
    """What all runs of one invocation share. `metrics` is None for the default ones."""

    folder: Path
    backend: str
    metrics: list[str] | None
    scoring: evaluation.Settings
    reading: Reading

    def request(self, job: Job) -> dict[str, Any]:
        """All that a finished run's record must match for there to be nothing to do."""
        wanted = [job.steps, job.data.fingerprint, self.metrics, self.scoring.recorded()]
        return {"wanted": files.to_json(wanted)}

    def record(self, job: Job, measured: results.Row, error: str | None = None) -> None:
        chosen = dict(job.chosen)
        k = chosen.pop("k", None)
        value = chosen.pop(job.tuned or "", None)
        row: results.Row = {"data": job.data.label, "method": job.method, "preset": job.preset}
        row |= {"k": k and str(k), "tuned": job.tuned, "value": value, "seed": job.seed}
        row["variation"] = " ".join(f"{name}={chosen[name]}" for name in sorted(chosen)) or None
        row |= {"status": "failed" if error else "done", **measured}
        row |= {"run": job.folder.as_posix(), "error": error}
        results.write_record(self.folder / job.folder, row, None if error else self.request(job))


@functools.lru_cache(1)
def _source(data: Data, reading: Reading) -> datasets.Source:
    source = datasets.load(data.name, **dict(reading))
    if source.fingerprint != data.fingerprint:
        raise UsageError(f"{data.name} is not the same here as where the sweep was started.")
    return source


@functools.cache
def _trainer() -> "Trainer":
    from kerasgroup.training.session import Trainer

    return Trainer()


def _session(sweep: Sweep, job: Job, source: datasets.Source) -> "Session":
    environment.select_backend(sweep.backend)
    from kerasgroup.training.session import Session

    return Session(Run(sweep.folder / job.folder), source, job.method, job.preset, job.settings)


def _score(sweep: Sweep, job: Job, session: "Session", model: "PairModel") -> None:
    run = session.run
    target = targets.from_model(run, model, session.source, model.encode)
    targets.score(target, sweep.metrics, sweep.scoring, keep_known=True)
    run_check.ensure(run, target.representation, model.steps_done)
    sample: dict[str, Any] = model_agreement.udr_sample(model, session.source, sweep.scoring)
    with files.atomic(run.path / results.CODES) as path:
        np.savez(path, **sample)
    sweep.record(job, {"is_paired": model.is_paired} | results.measured(run))


def _complete(sweep: Sweep, jobs: list[Job]) -> None:
    source = _source(jobs[0].data, sweep.reading)
    sessions = [_session(sweep, job, source) for job in jobs]
    with _trainer().completed(sessions) as models:
        for job, session, model in zip(jobs, sessions, models, strict=True):
            _score(sweep, job, session, model)


def complete(sweep: Sweep, jobs: list[Job]) -> list[str | None]:
    """Trains and scores runs that differ in the seed alone. Returns the error of each, if any."""
    os.environ["TQDM_DISABLE"] = "1"
    try:
        _complete(sweep, jobs)
    except Exception as error:
        if len(jobs) > 1:
            # Each goes on alone from its checkpoint, so one failure spoils no other.
            return [complete(sweep, [job])[0] for job in jobs]
        return [str(error) if isinstance(error, UsageError) else traceback.format_exc(-3)]
    return [None] * len(jobs)


class Cost(NamedTuple):
    seconds: float
    bytes: int


def estimate(sweep: Sweep, job: Job) -> Cost:
    """Of training a run, from a few steps on random observations of its shape."""
    factors = np.indices((2,) * max(2, job.data.factor_count)).T.reshape(
        -1, max(2, job.data.factor_count)
    )
    noise = np.random.default_rng(0).integers(256, size=(len(factors), *job.data.shape))
    source = datasets.ArraySource(
        noise.astype(np.uint8), factors if job.data.factor_count else None
    )
    chosen = {name: value for name, value in job.chosen.items() if name != "gap"}
    session = _session(sweep, dataclasses.replace(job, chosen=chosen), source)
    from kerasgroup import backend

    model = session.settings.make_model(source, in_precision=True)
    steps = _TIMED_STEPS * model.steps_per_execution
    # The first pass compiles, and the difference of the others leaves out the cost of starting.
    seconds = []
    for count in (steps, steps, 3 * steps):
        started = time.perf_counter()
        model.fit(backend.active.stream(session.pairs), steps_per_epoch=count, verbose=0)
        seconds.append(time.perf_counter() - started)
    a_step = max(seconds[2] - seconds[1], seconds[2] / 3) / (2 * steps)
    # Weights and two optimiser slots, in two checkpoints and the model.
    return Cost(a_step * session.settings.steps, model.count_params() * 4 * 3 * 3)
