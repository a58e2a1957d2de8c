"""`train`: from data and settings to a finished run folder."""

import sys
from typing import Any

from kerasgroup import datasets, environment, files, methods
from kerasgroup.datasets import description, samplers
from kerasgroup.errors import check_integer, check_number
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
    # These are checked again later, but that comes after seconds of imports, or after a download.
    methods.check(method, preset)
    for name in given.keys() & {"steps", "batch_size", "latent_dim", "checkpoint_every"}:
        check_integer(name, given[name])
    for name in given.keys() & {"beta", "learning_rate"}:
        check_number(name, given[name])
    source = datasets.load(data, image_size=image_size)
    pairing = samplers.options_for(
        source, **{name: given.get(name) for name in samplers.OPTION_NAMES}
    )
    if source.grid is not None:
        samplers.create(source, **pairing)
    backend = environment.select_backend(backend)
    from kerasgroup.models import batches
    from kerasgroup.networks import lanes
    from kerasgroup.training.devices import choose
    from kerasgroup.training.session import Session
    from kerasgroup.training.settings import Settings

    chosen, run = choose(devices), Run(out)
    settings = Settings.resolve(source, method, preset, backend=backend, **given)
    if owns_process:
        lanes.fill_the_cores(source.preprocessing)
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
