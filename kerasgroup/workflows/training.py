"""`train`: from data and settings to a finished run folder."""

from collections.abc import Callable
from typing import Any

from kerasgroup import datasets, environment, files, methods, progress
from kerasgroup.datasets import description, samplers
from kerasgroup.errors import check_integer, check_number
from kerasgroup.evaluation.representation import Representation
from kerasgroup.runs import Run
from kerasgroup.workflows import checking, reporting
from kerasgroup.workflows.trained import export


def train(
    data: Any,
    out: files.PathLike,
    *,
    method: str | type | None = None,
    preset: str | None = None,
    backend: str | None = None,
    devices: int | None = None,
    image_size: Any = None,
    show: Callable[[str], None] = print,
    owns_process: bool = False,
    **given: Any,
) -> Run:
    """Trains, saves, exports and draws a model. Called again, it resumes or extends the run.

    Args:
        data: anything that `datasets.load` takes.
        method: by default that of the run in `out`; for a new run, "sparse_motion" on a
            sequence and "ada_gvae" on other data.
        devices: how many GPUs, by default all; without any, how many logical CPU devices.
        show: called with each line of the verdict, for a run on a sequence.
        owns_process: allows tuning TensorFlow's threads, which cannot be undone.
        given: any setting of the training or of the method, such as `steps`, `k` or `beta`.
    """
    method = None if method is None else methods.name_of(method)
    # These are checked again later, but that comes after seconds of imports, or after a download.
    methods.check(method or methods.DEFAULT, preset)
    for name in given.keys() & {"steps", "batch_size", "latent_dim", "checkpoint_every"}:
        check_integer(name, given[name])
    for name in given.keys() & {"beta", "learning_rate"}:
        check_number(name, given[name])
    run = Run(out)
    source = run.as_trained(datasets.load(data, image_size=image_size))
    method = method or _default_method(run, source, preset, given)
    pairing = samplers.options_for(
        source, **{name: given.get(name) for name in samplers.OPTION_NAMES}
    )
    if source.grid is not None:
        samplers.create(source, **pairing)
    backend = environment.select_backend(backend)
    from kerasgroup.models import batches
    from kerasgroup.networks import lanes
    from kerasgroup.training import config
    from kerasgroup.training.devices import choose
    from kerasgroup.training.session import Session
    from kerasgroup.training.settings import Settings

    chosen = choose(devices)
    given = config.inherited(run, method) | given
    settings = Settings.resolve(source, method, preset, backend=backend, **given)
    # A user's own networks may not run in lanes, and then each operation needs every core.
    if owns_process and method in methods.CLASSES:
        lanes.fill_the_cores(source.preprocessing)
    session = Session(run, settings, source)
    batches.check_divides(settings.batch_size, chosen.replicas)
    if not chosen.is_chief:
        session.train(chosen)
        return run
    with session.opened():
        if session.step < settings.steps:
            progress.say(
                *description.summary(source, session.pairs.sampler),
                *description.warnings(source, session.pairs.sampler),
                f"Training {method} with {backend} on {chosen}, from step {session.step:,}.",
            )
        else:
            progress.say(*source.notes)
        session.train(chosen)
        model = session.finish()
        if not environment.is_installed("tensorflow"):
            progress.say(
                "The SavedModel needs TensorFlow: install it, then run `kerasgroup export`."
            )
        elif run.saved_model_at(settings.steps) is None:
            export(run)
        if not run.report_file.exists():
            reporting.of_run(run, model, source, session.pairs)
        elif checking.ensure(run, Representation(model.encode, source), settings.steps):
            reporting.refresh(run, settings.steps)
    for line in checking.lines(run):
        show(line)
    return run


def _default_method(
    run: Run, source: datasets.Source, preset: str | None, given: dict[str, Any]
) -> str:
    if run.config_file.exists():
        return run.config()["settings"]["method"]
    # These ask for a VAE.
    is_variational = preset in ("paper", "reference") or "beta" in given
    is_recording = source.pairing == "sequence" and not is_variational
    return methods.DEFAULT_FOR_SEQUENCES if is_recording else methods.DEFAULT
