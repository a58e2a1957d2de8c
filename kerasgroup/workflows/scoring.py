"""`evaluate`: scores as a JSON file and a table."""

import itertools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kerasgroup.datasets import Source
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import Settings, catalogue
from kerasgroup.files import PathLike
from kerasgroup.runs import Run
from kerasgroup.study import selection
from kerasgroup.workflows import checking, reporting, run_metrics, scores_file, subjects

if TYPE_CHECKING:
    from kerasgroup.models import PairModel

Scores = dict[str, catalogue.Result]
_SHOWN_BESIDE = ("completeness", "informativeness", "mean_test_accuracy")


def evaluate(
    run: PathLike | Sequence[PathLike] | None = None,
    *,
    saved_model: PathLike | None = None,
    codes: PathLike | None = None,
    data: Any = None,
    metrics: str | Sequence[str] | None = None,
    out: PathLike | None = None,
    show: Callable[[str], None] = lambda line: None,
    **given: Any,
) -> Any:
    """Scores one of `run`, `saved_model` or `codes`, saving each result as soon as it is ready.

    Args:
        run: a run folder, or several, which `udr` needs.
        out: the JSON file to add to; by default the run's `scores.json`, if `data` is its own.
        show: called with each line of the table.
        given: fields of `evaluation.Settings`.

    Returns:
        The scores by metric; for several runs, a list of those.
    """
    settings = Settings.create(**given)
    known = [*catalogue.METRICS, *subjects.RUN_METRICS]
    wanted = None if metrics is None else catalogue.read_names(metrics, known)
    runs = [run] if isinstance(run, str | os.PathLike) else list(run or [])
    _check_combination(runs, saved_model, codes, data, wanted or [], out)
    if codes is not None:
        scored = [subjects.from_codes(codes)]
    elif saved_model is not None:
        scored = [subjects.from_saved_model(saved_model, data)]
    else:
        scored = [subjects.from_run(Run(path), data) for path in runs]
    if out is not None:
        scored[0].scores_file = Path(out).expanduser()
    if "udr" in (wanted or []):
        _add_udr(scored, settings)
    results = []
    for subject, path in itertools.zip_longest(scored, runs):
        results.append(score(subject, wanted, settings, show))
        if path is not None:
            _conclude(Run(path), subject, show)
    return results if len(results) > 1 else results[0]


def _conclude(run: Run, subject: subjects.Subject, show: Callable[[str], None]) -> None:
    """Ends with the run's verdict, and brings its page up to date."""
    steps = subject.origin["step"]
    is_new = os.access(run.path, os.W_OK) and checking.ensure(run, subject.representation, steps)
    for line in checking.lines(run):
        show(line)
    if (is_new or subject.scores_file == run.scores_file) and run.report_file.exists():
        reporting.refresh(run, steps)


def _check_combination(
    runs: list[Any], saved_model: Any, codes: Any, data: Any, wanted: list[str], out: Any
) -> None:
    if [bool(runs), saved_model is not None, codes is not None].count(True) != 1:
        raise UsageError("Give exactly one of --run, --saved_model and --codes.")
    if codes is not None and data is not None:
        raise UsageError("--codes brings its own factors, so --data has no use with it.")
    if (of_runs := [name for name in wanted if name in run_metrics.NAMES]) and not runs:
        raise UsageError(f"{of_runs[0]} needs the whole model: give --run.")
    if "udr" in wanted and len(runs) < 2:
        raise UsageError("udr compares runs: give --run two or more times.")
    if out is not None and len(runs) > 1:
        raise UsageError("Several runs each write their own scores.json, so leave out --out.")


def score(
    subject: subjects.Subject,
    wanted: list[str] | None,
    settings: Settings,
    show: Callable[[str], None] = lambda line: None,
    keep_known: bool = False,
) -> Scores:
    """Computes and saves metrics; with `keep_known`, not those saved with these settings."""
    data, path = subject.representation, subject.scores_file
    names, left_out = catalogue.choose(data, wanted, settings, subject.metrics)
    if path is not None:
        scores_file.check_writable(path)
    record = subject.origin | settings.recorded()
    if keep_known and path is not None:
        names = [name for name in names if name not in scores_file.known(path, record)]
    show(f"Scores of {next(iter(subject.origin.values()))}")
    scores = {}
    for name, result in catalogue.compute(data, names, settings, subject.metrics):
        scores[name] = result
        if path is not None:
            scores_file.add(path, name, result, record)
        beside = "".join(f"  {key} {result[key]:.4f}" for key in _SHOWN_BESIDE if key in result)
        show(f"  {name:<24}{result['score']:>10.4f}{beside}")
    for why in dict.fromkeys(left_out.values()):
        show(f"  Left out {', '.join(name for name in left_out if left_out[name] == why)}: {why}.")
    if quantities := data.quantities(settings.quantities):
        listed = ", ".join(data.source.factor_names[index] for index in quantities)
        show(f"  Taken as quantities: {listed}. Any other factor is classes.")
    # A sequence gets a verdict instead.
    advice = None if data.source.pairing == "sequence" else run_metrics.advice(scores)
    for line in filter(None, [advice, *data.source.notes]):
        show(line)
    show(f"Saved in {path}" if path else "Not saved: give --out=FILE.json to keep these.")
    return scores


def udr_sample(model: "PairModel", source: Source, settings: Settings) -> dict[str, np.ndarray]:
    """The `mean` codes of rows that are the same for every model, and each latent's `kl`."""
    from kerasgroup import gaussians, inference

    rows = settings.rng("udr").integers(len(source), size=settings.udr_size)
    posterior = model.posterior(source.observations(rows))
    if "log_variance" not in posterior:
        return posterior
    kl = inference.infer(gaussians.kl_to_prior, (posterior["mean"], posterior["log_variance"]))
    return {"mean": posterior["mean"], "kl": kl.mean(axis=0)}


def _add_udr(scored: list[subjects.Subject], settings: Settings) -> None:
    """Ranks the runs together, and gives each a `udr` metric that reports its own place."""
    if len({subject.origin["data_fingerprint"] for subject in scored}) > 1:
        raise UsageError("udr needs one dataset, and these runs have several. Choose with --data.")
    source = scored[0].representation.source
    samples = [udr_sample(subject.model, source, settings) for subject in scored if subject.model]
    ranking = selection.udr_of(samples, settings.udr_similarity)
    shared = {key: ranking[key] for key in ("model_scores", "pairwise")}
    shared["runs"] = [subject.origin["run"] for subject in scored]
    for subject, score in zip(scored, ranking["model_scores"], strict=True):
        subject.metrics["udr"] = _already_known({"score": score, **shared})


def _already_known(result: catalogue.Result) -> catalogue.Metric:
    return catalogue.Metric(lambda *_: result, "codes")
