"""Every metric by name: what it needs, how it samples, and running several."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kerasgroup import metrics as array_metrics
from kerasgroup.errors import UsageError, check_choice
from kerasgroup.evaluation import interventions, tasks
from kerasgroup.evaluation.protocol import Settings
from kerasgroup.evaluation.representation import Representation
from kerasgroup.metrics import information

Result = dict[str, Any]
Compute = Callable[[Representation, Settings, np.random.Generator], Result]

PAPER_SCORES = ("beta_vae", "factor_vae", "mig", "dci", "modularity", "sap")
_FOR_QUANTITIES = ("mcc", "r2")


class Metric(NamedTuple):
    compute: Compute
    # "codes", "factors" or "grid"; or a function that says what stands in the way.
    needs: str | Callable[[], str | None]
    # For a metric that a caller adds: whether it runs unasked.
    is_default: bool = True


def _on_codes(score: Callable[..., Result]) -> Metric:
    return Metric(lambda data, s, rng: score(data.sample(rng, s.train_size)[0]), "codes")


def _on_sample(score: Callable[..., Result]) -> Metric:
    def compute(data: Representation, settings: Settings, rng: np.random.Generator) -> Result:
        quantities = data.quantities(settings.quantities)
        return score(*data.sample(rng, settings.train_size, quantities), quantities=quantities)

    return Metric(compute, "factors")


def _on_split(score: Callable[..., Result], *passed_on: str) -> Metric:
    def compute(data: Representation, settings: Settings, rng: np.random.Generator) -> Result:
        quantities = data.quantities(settings.quantities)
        split = data.split(rng, settings.train_size, settings.test_size, quantities)
        options = {name: getattr(settings, name) for name in passed_on}
        return score(*split, quantities=quantities, **options)

    return Metric(compute, "factors")


def _mcc(data: Representation, settings: Settings, rng: np.random.Generator) -> Result:
    return array_metrics.mcc(*data.sample(rng, settings.train_size))


def _r2(data: Representation, settings: Settings, rng: np.random.Generator) -> Result:
    every = list(range(len(data.source.factor_names)))
    return array_metrics.r2(*data.split(rng, settings.train_size, settings.test_size, every))


def _reasoning(data: Representation, settings: Settings, rng: np.random.Generator) -> Result:
    from kerasgroup.evaluation.reasoning import task  # The one metric that imports Keras.

    return task.reasoning(data, settings, rng)


METRICS = {
    "beta_vae": Metric(interventions.beta_vae, "grid"),
    "factor_vae": Metric(interventions.factor_vae, "grid"),
    "mig": _on_sample(array_metrics.mig),
    "dci": _on_split(array_metrics.dci, "booster", "seed"),
    "modularity": _on_sample(array_metrics.modularity),
    "sap": _on_split(array_metrics.sap),
    "mcc": Metric(_mcc, "factors"),
    "r2": Metric(_r2, "factors"),
    "explicitness": _on_split(array_metrics.explicitness),
    "irs": _on_sample(array_metrics.irs),
    "total_correlation": _on_codes(array_metrics.total_correlation),
    "wasserstein_correlation": _on_codes(array_metrics.wasserstein_correlation),
    "mutual_information": _on_codes(array_metrics.mutual_information),
    "downstream": Metric(tasks.downstream, "factors"),
    "covariate_shift": Metric(tasks.covariate_shift, "grid"),
    "fairness": Metric(tasks.fairness, "grid"),
    "reasoning": Metric(_reasoning, "grid"),
}


def obstacle(metric: Metric, data: Representation) -> str | None:
    """Why the data doesn't allow a metric, or None if it does."""
    if callable(metric.needs):
        return metric.needs()
    if metric.needs != "codes" and not data.source.factor_names:
        return "it needs factor labels, and the data has none"
    if metric.needs == "grid" and data.grid is None:
        return "it needs every combination of two or more factors, each in exactly one row"
    return None


def read_names(names: str | Sequence[str], known: Sequence[str]) -> list[str]:
    """Checked names without repeats, from a list or from text with commas."""
    listed = names.split(",") if isinstance(names, str) else names
    cleaned = list(dict.fromkeys(name.strip().lower() for name in listed if name.strip()))
    for name in cleaned or [""]:
        check_choice("metric", name, known)
    return cleaned


def _usual(data: Representation, settings: Settings) -> tuple[list[str], dict[str, str]]:
    """The default scores for the data's kind of factors, and any that their values rule out."""
    if not data.source.factor_names:
        return list(PAPER_SCORES), {}
    quantities = data.quantities(settings.quantities)
    names = [*(_FOR_QUANTITIES if quantities else ()), *PAPER_SCORES]
    codes, factors = data.sample(settings.rng("mig"), settings.train_size, quantities)
    try:
        found = information.between(codes, factors, quantities)
    except UsageError as error:
        if not quantities:
            raise
        return names, dict.fromkeys(PAPER_SCORES, str(error).rstrip("."))
    why = information.shortage(found, len(codes))
    return names, dict.fromkeys(("mig", "modularity"), why) if why else {}


def choose(
    data: Representation,
    names: Sequence[str] | None,
    settings: Settings,
    metrics: Mapping[str, Metric] = METRICS,
) -> tuple[list[str], dict[str, str]]:
    """The metrics to compute, and why any of the default ones is left out."""
    added = [name for name, metric in metrics.items() if name not in METRICS and metric.is_default]
    usual, left_out = _usual(data, settings) if names is None else ([], {})
    wanted = [*usual, *added] if names is None else names
    left_out |= {name: why for name in wanted if (why := obstacle(metrics[name], data))}
    if left_out and names is not None:
        reasons = (f"Cannot compute {name}: {why}." for name, why in left_out.items())
        raise UsageError(" ".join(reasons))
    possible = [name for name in wanted if name not in left_out]
    if names is None and not possible:
        possible = [name for name, metric in metrics.items() if metric.needs == "codes"]
    return possible, left_out


def compute(
    data: Representation,
    names: Sequence[str],
    settings: Settings,
    metrics: Mapping[str, Metric] = METRICS,
) -> Iterator[tuple[str, Result]]:
    """Yields each result as it is ready, so that a caller can keep it if a later one fails."""
    for name in names:
        yield name, metrics[name].compute(data, settings, settings.rng(name))
