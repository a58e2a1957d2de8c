"""The three things that `evaluate` can score: a run, a SavedModel, or a file of codes."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kerasgroup import datasets, environment
from kerasgroup.datasets import loading
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import SavedModelEncoder, catalogue
from kerasgroup.evaluation.representation import Encode, Representation
from kerasgroup.files import PathLike
from kerasgroup.runs import Run
from kerasgroup.workflows import code_files, run_metrics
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
    path = Path(path).expanduser()
    arrays, notes = code_files.read(path)
    try:
        representation = Representation.from_arrays(**arrays)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    representation.source.notes = notes
    origin = {"codes": str(path), "factor_names": representation.source.factor_names}
    return Subject(representation, origin)


def from_saved_model(path: PathLike, data: Any) -> Subject:
    if data is None:
        raise UsageError("--saved_model needs --data to score it on.")
    encoder = SavedModelEncoder(path)
    scaling = encoder.preprocessing
    source = loading.load_to_fit(data, scaling) if scaling else datasets.load(data)
    origin = {"saved_model": str(encoder.path), **_describe(source)}
    return Subject(Representation(encoder, source), origin)


def from_run(run: Run, data: Any) -> Subject:
    """Scores go through the SavedModel, which is what gets served, wherever there is one."""
    model = load_model(run)
    source = load_data(run, data, model.ready())
    exported = environment.is_installed("tensorflow") and run.saved_model_at(model.steps_done)
    served = SavedModelEncoder(exported) if exported else None
    if served is None or served.rounds(source.observations(np.zeros(1, int))):
        return from_model(run, model, source, model.encode)
    return from_model(run, model, source, served)


def from_model(run: Run, model: "PairModel", source: datasets.Source, encode: Encode) -> Subject:
    config, step = run.finished_config(), model.steps_done
    return Subject(
        Representation(encode, source),
        {"run": str(run.path), "step": step, **_describe(source)},
        catalogue.METRICS | run_metrics.create(model, source, config["settings"]),
        # A run's own file describes it on its own data, and on nothing else.
        run.scores_file if source.fingerprint == config["data_fingerprint"] else None,
        model,
    )
