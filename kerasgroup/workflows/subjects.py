"""The three things that `evaluate` can score: a run, a SavedModel, or a file of codes."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kerasgroup import datasets, environment
from kerasgroup.datasets import loading, npz
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import SavedModelEncoder, catalogue
from kerasgroup.evaluation.representation import Encode, Representation
from kerasgroup.files import PathLike
from kerasgroup.runs import Run
from kerasgroup.workflows import run_metrics
from kerasgroup.workflows.trained import load_data, load_model

if TYPE_CHECKING:
    from kerasgroup.models import PairModel

RUN_METRICS = (*run_metrics.NAMES, "udr")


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
        "is_published_data": source.is_published,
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
    encoder = SavedModelEncoder(path)
    source = loading.load_to_fit(data, encoder.shape)
    origin = {"saved_model": str(encoder.path), **_describe(source)}
    return Subject(Representation(encoder, source), origin)


def from_run(run: Run, data: Any) -> Subject:
    """Scores go through the SavedModel, which is what gets served, wherever there is one."""
    model = load_model(run)
    source = load_data(run, data, model.ready())
    exported = environment.is_installed("tensorflow") and run.saved_model_at(
        int(model.step.numpy())
    )
    return from_model(run, model, source, SavedModelEncoder(exported) if exported else model.encode)


def from_model(run: Run, model: "PairModel", source: datasets.Source, encode: Encode) -> Subject:
    config, step = run.finished_config(), int(model.step.numpy())
    return Subject(
        Representation(encode, source),
        {"run": str(run.path), "step": step, **_describe(source)},
        catalogue.METRICS | run_metrics.create(model, source, config["settings"]),
        # A run's own file describes it on its own data, and on nothing else.
        run.scores_file if source.fingerprint == config["data_fingerprint"] else None,
        model,
    )
