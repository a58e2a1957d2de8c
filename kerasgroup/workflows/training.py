"""`train`: from data and settings to a finished run folder."""

import sys
from typing import Any

from kerasgroup import datasets, environment, files
from kerasgroup.datasets import description
from kerasgroup.runs import Run
from kerasgroup.workflows import reporting
from kerasgroup.workflows.trained import export


def train(
    data: Any,
    out: files.PathLike,
    *,
    method: str = "ada_gvae",
    preset: str | None = None,
    backend: str | None = None,
    devices: int | None = None,
    image_size: Any = None,
    owns_process: bool = False,
    **given: Any,
) -> Run:
    """Trains, saves, exports and draws a model. Called again, it resumes or extends the run.

    Args:
        data: anything that `datasets.load` takes.
        devices: how many GPUs, by default all; without any, how many logical CPU devices.
        owns_process: allows tuning TensorFlow's threads, which cannot be undone.
        given: any setting of the training or of the method, such as `steps`, `k` or `beta`.
    """
    source = datasets.load(data, image_size=image_size)
    backend = environment.select_backend(backend)
    from kerasgroup.models import batches
    from kerasgroup.networks import lanes
    from kerasgroup.training.devices import choose
    from kerasgroup.training.session import Session
    from kerasgroup.training.settings import Settings

    chosen, run = choose(devices), Run(out)
    settings = Settings.resolve(source, method, preset, backend=backend, **given)
    if owns_process:
        lanes.give_each_a_core(source.preprocessing)
    session = Session(run, settings, source)
    batches.check_divides(settings.batch_size, chosen.replicas)
    if not chosen.is_chief:
        session.train(chosen)
        return run
    with session.opened():
        if session.step < settings.steps:
            _say(*description.summary(source, session.pairs.sampler))
            _say(*description.warnings(source, session.pairs.sampler))
            _say(f"Training {method} with {backend} on {chosen}, from step {session.step:,}.")
        session.train(chosen)
        model = session.finish()
        if not environment.is_installed("tensorflow"):
            _say("The SavedModel needs TensorFlow: install it, then run `kerasgroup export`.")
        elif run.saved_model_at(settings.steps) is None:
            export(run)
        if not run.report_file.exists():
            reporting.of_run(run, model, source, session.pairs)
    return run


def _say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)
