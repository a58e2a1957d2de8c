"""`train`: from data and settings to a finished run folder."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from kerasgroup import datasets, methods
from kerasgroup.datasets import description, excerpt
from kerasgroup.datasets.loading import DataLike
from kerasgroup.datasets.pairing import samplers
from kerasgroup.errors import SETTING_CHECKS, check_settings
from kerasgroup.evaluation import run_check
from kerasgroup.evaluation.representation import Representation
from kerasgroup.preprocessing.pixels import SizeLike
from kerasgroup.runs import Run
from kerasgroup.utils import environment, files, progress
from kerasgroup.workflows.exporting import export

if TYPE_CHECKING:
    from kerasgroup.models import PairModel
    from kerasgroup.training.session import Session


def train(
    data: DataLike,
    out: files.PathLike,
    *,
    method: str | type | None = None,
    preset: str | None = None,
    init_from: files.PathLike | None = None,
    backend: str | None = None,
    devices: int | None = None,
    image_size: SizeLike | None = None,
    show: Callable[[str], None] = print,
    owns_process: bool = False,
    **given: Any,
) -> Run:
    """Trains, saves, exports and draws a model. Called again, it resumes or extends the run.

    Args:
        data: anything that `datasets.load` takes.
        method: by default that of the run in `out`; for a new run, "sparse_motion" on a
            sequence and "ada_gvae" on other data.
        init_from: a finished run, whose weights, settings and latents this one starts from.
        devices: how many GPUs, by default all; without any, how many logical CPU devices.
        show: called with each line of the verdict, for a run on a sequence.
        owns_process: allows tuning TensorFlow's threads, which cannot be undone.
        given: any setting of the training or of the method, such as `steps`, `k` or `beta`;
            and `crop` or another option of `datasets.load`.
    """
    method = None if method is None else methods.name_of(method)
    # A mistake should not wait for seconds of imports, or for a download.
    methods.check(method or methods.DEFAULT, preset)
    early = given | ({} if devices is None else {"devices": devices})
    check_settings(**{name: early[name] for name in early.keys() & SETTING_CHECKS.keys()})
    run = Run(out)
    start = None
    if init_from is None:
        source = datasets.load(data, image_size=image_size, **excerpt.taken_from(given))
        samplers.checked(source, given)
        method = method or _default_method(run, source, preset, given)
    backend = environment.select_backend(backend)
    from kerasgroup.backend import active
    from kerasgroup.training import continuing
    from kerasgroup.training.session import Session, Trainer

    trainer = Trainer(active.devices(devices))
    if init_from is not None:
        named = {"method": method, "preset": preset, "image_size": image_size}
        start = continuing.start(run, init_from, data, given | named)
        *_, source, method, preset, given = start
    session = Session(run, source, str(method), preset, given, owns_process, start)

    def announce() -> None:
        if session.step == session.settings.steps:
            return progress.say(*session.source.notes)
        progress.say(
            *description.summary(session.source, session.pairs.sampler),
            *description.warnings(session.source, session.pairs.sampler),
            f"Training {method} with {backend} on {trainer.devices}, from step {session.step:,}.",
        )

    with trainer.completed([session], announce) as models:
        for model in models:
            _publish(session, model)
            for line in run_check.lines(run):
                show(line)
    return run


def _publish(session: "Session", model: "PairModel") -> None:
    """Adds whatever the finished run lacks: its export, its verdict and its page."""
    from kerasgroup.report import run_figures, run_page

    run = session.run
    if not environment.is_installed("tensorflow"):
        progress.say("The SavedModel needs TensorFlow: install it, then run `kerasgroup export`.")
    elif run.saved_model_at(model.steps_done) is None:
        export(run)
    if not run.report_file.exists():
        run_figures.write_with_page(run, model, session.source, session.pairs)
    elif run_check.ensure(run, Representation(model.encode, session.source), model.steps_done):
        run_page.write(run, model.steps_done)


def _default_method(
    run: Run, source: datasets.Source, preset: str | None, given: dict[str, Any]
) -> str:
    if run.config_file.exists():
        return run.config()["settings"]["method"]
    # These ask for a VAE.
    is_variational = preset in ("paper", "reference") or "beta" in given
    is_recording = source.pairing == "sequence" and not is_variational
    return methods.DEFAULT_FOR_SEQUENCES if is_recording else methods.DEFAULT
