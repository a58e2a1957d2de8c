"""What can be scored: a run, a SavedModel, or a file of codes. And scoring one."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kerasgroup import datasets
from kerasgroup.datasets import loading
from kerasgroup.errors import UsageError, introduced
from kerasgroup.evaluation import SavedModelEncoder, catalogue, code_files, model_metrics
from kerasgroup.evaluation.protocol import Settings
from kerasgroup.evaluation.representation import Encode, Representation
from kerasgroup.runs import Run, scores
from kerasgroup.runs.loading import load_data, load_model
from kerasgroup.utils import environment
from kerasgroup.utils.files import PathLike

if TYPE_CHECKING:
    from kerasgroup.models import PairModel

Scores = dict[str, catalogue.Result]
_SHOWN_BESIDE = ("completeness", "informativeness", "mean_test_accuracy", "pca_r2")
RUN_METRICS = (*model_metrics.NAMES, "udr")


@dataclasses.dataclass
class Target:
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


def from_codes(path: PathLike) -> Target:
    path = Path(path).expanduser()
    arrays, notes = code_files.read(path)
    with introduced(str(path)):
        representation = Representation.from_arrays(**arrays)
    representation.source.notes = notes
    origin = {"codes": str(path), "factor_names": representation.source.factor_names}
    return Target(representation, origin)


def from_saved_model(path: PathLike, data: Any) -> Target:
    if data is None:
        raise UsageError("--saved_model needs --data to score it on.")
    encoder = SavedModelEncoder(path)
    scaling = encoder.preprocessing
    source = loading.load_to_fit(data, scaling) if scaling else datasets.load(data)
    origin = {"saved_model": str(encoder.path), **_describe(source)}
    return Target(Representation(encoder, source), origin)


def from_run(run: Run, data: Any) -> Target:
    """Scores go through the SavedModel, which is what gets served, wherever there is one."""
    model = load_model(run)
    source = load_data(run, data, model.ready())
    exported = environment.is_installed("tensorflow") and run.saved_model_at(model.steps_done)
    served = SavedModelEncoder(exported) if exported else None
    if served is None or served.rounds(source.observations(np.zeros(1, int))):
        return from_model(run, model, source, model.encode)
    return from_model(run, model, source, served)


def from_model(run: Run, model: "PairModel", source: datasets.Source, encode: Encode) -> Target:
    config = run.finished_config()
    step = model.steps_done
    return Target(
        Representation(encode, source),
        {"run": str(run.path), "step": step, **_describe(source)},
        catalogue.METRICS | model_metrics.create(model, source, config["settings"]),
        # A run's own file describes it on its own data, and on nothing else.
        run.scores_file if source.fingerprint == config["data_fingerprint"] else None,
        model,
    )


def score(
    target: Target,
    wanted: list[str] | None,
    settings: Settings,
    show: Callable[[str], None] = lambda line: None,
    keep_known: bool = False,
) -> Scores:
    """Computes and saves metrics; with `keep_known`, not those saved with these settings."""
    data = target.representation
    path = target.scores_file
    names, left_out = catalogue.choose(data, wanted, settings, target.metrics)
    if path is not None:
        scores.read(path)  # A file of something else is refused before any work.
    record = target.origin | settings.recorded()
    if keep_known and path is not None:
        known = scores.known(path, record)
        names = [name for name in names if name not in known]
    show(f"Scores of {next(iter(target.origin.values()))}")
    results = {}
    for name, result in catalogue.compute(data, names, settings, target.metrics):
        results[name] = result
        if path is not None:
            scores.add(path, name, result, record)
        beside = "".join(f"  {key} {result[key]:.4f}" for key in _SHOWN_BESIDE if key in result)
        show(f"  {name:<24}{result['score']:>10.4f}{beside}")
        for title, each in result.get("per_label", {}).items():
            show(f"    {title}: {each['finding']}")
    for why in dict.fromkeys(left_out.values()):
        show(f"  Left out {', '.join(name for name in left_out if left_out[name] == why)}: {why}.")
    if "labels" not in target.origin and (quantities := data.quantities(settings.quantities)):
        listed = ", ".join(data.source.factor_names[index] for index in quantities)
        show(f"  Taken as quantities: {listed}. Any other factor is classes.")
    # A sequence gets a verdict instead.
    advice = None if data.source.pairing == "sequence" else model_metrics.advice(results)
    for line in filter(None, [advice, *data.source.notes]):
        show(line)
    show(f"Saved in {path}" if path else "Not saved: give --out=FILE.json to keep these.")
    return results
