"""The three things that `evaluate` can score: a run, a SavedModel, or a file of codes."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kerasgroup import datasets, environment, progress
from kerasgroup.datasets import npz, streams
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import SavedModelEncoder, Settings, catalogue
from kerasgroup.evaluation.representation import Representation
from kerasgroup.files import PathLike
from kerasgroup.runs import Run
from kerasgroup.workflows.trained import load_data, load_model

if TYPE_CHECKING:
    from kerasgroup.models import PairModel

RUN_METRICS = ("selection_loss", "udr")


@dataclasses.dataclass
class Subject:
    representation: Representation
    # What was measured, recorded beside each score.
    origin: dict[str, Any]
    metrics: dict[str, catalogue.Metric] = dataclasses.field(default_factory=catalogue.METRICS.copy)
    scores_file: Path | None = None
    model: "PairModel | None" = None


def _describe(source: datasets.Source) -> dict[str, Any]:
    return {
        "data": source.name,
        "data_fingerprint": source.fingerprint,
        "factor_names": source.factor_names,
    }


def from_codes(path: PathLike) -> Subject:
    keys = ("codes", "factors", "train_codes", "train_factors", "test_codes", "test_factors")
    path = Path(path).expanduser()
    arrays = {
        key.removeprefix("train_"): array
        for key, array in npz.read_arrays(path, (*keys, "factor_names")).items()
    }
    if "codes" not in arrays:
        raise UsageError(f"{path} has no array named `codes` or `train_codes`.")
    try:
        representation = Representation.from_arrays(**arrays)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    origin = {"codes": str(path), "factor_names": representation.source.factor_names}
    return Subject(representation, origin)


def from_saved_model(path: PathLike, data: Any) -> Subject:
    if data is None:
        raise UsageError("--saved_model needs --data to score it on.")
    source, encoder = datasets.load(data), SavedModelEncoder(path)
    origin = {"saved_model": str(encoder.path), **_describe(source)}
    return Subject(Representation(encoder, source), origin)


def from_run(run: Run, data: Any) -> Subject:
    """Scores go through the SavedModel, which is what gets served, wherever there is one."""
    config = run.finished_config()
    source, model = load_data(run, data), load_model(run)
    step = int(model.step.numpy())
    exported = run.saved_model_at(step) if environment.is_installed("tensorflow") else None
    encode = SavedModelEncoder(exported) if exported else model.encode

    def selection_loss(_: Any, settings: Settings, rng: np.random.Generator) -> catalogue.Result:
        return _fresh_losses(model, source, config["settings"], settings)

    return Subject(
        Representation(encode, source),
        {"run": str(run.path), "step": step, **_describe(source)},
        catalogue.METRICS | {"selection_loss": catalogue.Metric(selection_loss, "grid")},
        # A run's own file describes it on its own data, and on nothing else.
        run.scores_file if source.fingerprint == config["data_fingerprint"] else None,
        model,
    )


def _fresh_losses(
    model: "PairModel", source: datasets.Source, trained: dict[str, Any], settings: Settings
) -> catalogue.Result:
    """The model's losses on pairs like its training pairs, but the same for every run's seed."""
    import keras

    like_training = {name: trained[name] for name in ("k", "sampler", "batch_size")}
    pairs = streams.batches(
        source, **like_training, seed=settings.seed, start_step=streams.FRESH_STEP
    )
    with progress.bar("Losses", settings.loss_batches, "batch", leave=False) as bar:
        advance = keras.callbacks.LambdaCallback(on_test_batch_end=lambda *_, **__: bar.update())
        losses = model.mean_losses(
            pairs.for_backend(keras.backend.backend()), settings.loss_batches, callbacks=[advance]
        )
    return {"score": losses[model.selected_by], **losses}
