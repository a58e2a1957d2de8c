"""`train`: from data and settings to a finished run folder."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from kerasgroup import datasets, environment, files
from kerasgroup.datasets import description
from kerasgroup.errors import UsageError
from kerasgroup.runs import Run
from kerasgroup.workflows.trained import export

if TYPE_CHECKING:
    from kerasgroup.models import PairModel


def train(
    data: Any,
    out: files.PathLike,
    *,
    method: str = "ada_gvae",
    preset: str | None = None,
    backend: str | None = None,
    image_size: Any = None,
    **given: Any,
) -> Run:
    """Trains, saves, exports and draws a model. Called again, it resumes or extends the run.

    Args:
        data: anything that `datasets.load` takes.
        given: any setting of the training or of the method, such as `steps`, `k` or `beta`.
    """
    source = datasets.load(data, image_size=image_size)
    backend = environment.select_backend(backend)
    from kerasgroup.training import checkpoints, config, loop
    from kerasgroup.training.settings import Settings

    settings = Settings.resolve(source, method, preset, backend=backend, **given)
    # These two check their settings, before anything is written.
    pairs = settings.batches(source)
    model = settings.make_model(source)
    run = Run(out)
    with run.locked():
        config.check_unchanged(run, settings, source)
        step = checkpoints.restore(model, run.checkpoints)
        model_step = _step_of_model(run)
        if settings.steps < max(step, model_step):
            raise UsageError(
                f"{run.path} has already done {max(step, model_step):,} steps, more than "
                f"--steps={settings.steps}. Choose another --out for a shorter run."
            )
        config.write(run, settings, source, step)
        if model_step < settings.steps:
            if step < settings.steps:
                _say(*description.summary(source, pairs.sampler))
                _say(*description.warnings(source, pairs.sampler))
                _say(f"Training {method} with {backend}, from step {step:,}.")
                loop.fit(model, pairs, settings, run, step)
            run.set_results_aside(model_step)
            with files.atomic(run.model_file) as path:
                model.save(path)
        else:
            model.load_weights(run.model_file)
        _draw(model, source, run)
        if not environment.is_installed("tensorflow"):
            _say("The SavedModel needs TensorFlow: install it, then run `kerasgroup export`.")
        elif run.saved_model_at(settings.steps) is None:
            export(run)
    return run


def _say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)


def _step_of_model(run: Run) -> int:
    from kerasgroup.models import stored

    return stored.load_networks(run.model_file).trained_steps if run.model_file.exists() else 0


def _draw(model: "PairModel", source: datasets.Source, run: Run) -> None:
    from kerasgroup import plots

    if source.preprocessing.kind == "vector":
        return
    rows = np.random.default_rng(0).integers(len(source), size=500)
    codes = np.concatenate([model.encode(source.observations(part)) for part in np.split(rows, 5)])
    originals = source.preprocessing.scaled(source.observations(rows[:10]))
    figures = {
        "reconstructions.png": plots.reconstructions(originals, model.decode(codes[:10])),
        "traversals.png": plots.traversals(model.decode, codes),
    }
    for name, figure in figures.items():
        with files.atomic(run.path / name) as path:
            figure.savefig(path)
