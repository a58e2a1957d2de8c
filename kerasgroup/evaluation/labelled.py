"""Scoring codes against a user's file of labels."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.datasets.pairing import pace
from kerasgroup.datasets.readers import label_files
from kerasgroup.datasets.readers.label_files import Label
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import catalogue, held_out
from kerasgroup.evaluation.protocol import Settings
from kerasgroup.evaluation.representation import Representation
from kerasgroup.evaluation.targets import Target
from kerasgroup.metrics import linear_baselines
from kerasgroup.metrics.validation import MIN_SAMPLES
from kerasgroup.signals import naming, recording

_PCA_ROWS = 3000


def principal_components(data: Representation, count: int) -> np.ndarray:
    source = data.source

    def seen(observations: np.ndarray) -> np.ndarray:
        return pace.thumbnails(source.preprocessing, observations, held_out.THUMBNAIL_SIDE)

    rows = np.arange(len(source))
    sample = held_out.thumbnails_at(source, rows[:: len(rows) // _PCA_ROWS + 1])
    project = linear_baselines.pca(sample, count)
    return Representation(lambda batch: project(seen(batch)), source).codes(rows)


def _readout(data: Representation, labels: dict[str, Label]) -> catalogue.Result:
    """The mean held-out R², beside that of the same readout on as many principal components."""
    codes = data.codes(np.arange(len(data.source)))
    latents = list(recording.active_spreads(codes, None))
    linear = principal_components(data, max(1, len(latents)))
    per_label: dict[str, dict[str, Any]] = {}
    for title, label in labels.items():
        own = naming.name(codes, latents, label)
        baseline = naming.name(linear, list(range(linear.shape[1])), label).scores.get("r2")
        per_label[title] = own.scores | {"pca_r2": baseline, "finding": own.finding}
    if not (scored := [each for each in per_label.values() if "r2" in each]):
        raise UsageError(" ".join(f"{t}: {each['finding']}" for t, each in per_label.items()))
    means = {key: float(np.mean([each[key] or 0 for each in scored])) for key in ("r2", "pca_r2")}
    return {"score": means["r2"], "pca_r2": means["pca_r2"], "per_label": per_label}


def _on_labelled_rows(
    metric: catalogue.Metric, data: Representation, labels: dict[str, Label]
) -> catalogue.Metric:
    """A metric with the labels as factors, on the frames that have them all."""
    rows = functools.reduce(np.intersect1d, (label.rows for label in labels.values()))

    def compute(_: Representation, settings: Settings, rng: np.random.Generator) -> Any:
        factors = np.stack([each.values[np.isin(each.rows, rows)] for each in labels.values()], 1)
        own = Representation.from_arrays(
            data.codes(rows), factors, factor_names=list(labels), clips=0 * rows
        )
        return metric.compute(own, settings, rng) | {"factor_names": own.source.factor_names}

    why = f"it needs {MIN_SAMPLES} frames with every label, and there are {len(rows)}"
    return catalogue.Metric(compute, lambda: why if len(rows) < MIN_SAMPLES else None)


def add(target: Target, path: Path) -> None:
    """Gives the target the metric `readout`, and the labels as the factors of the others."""
    data = target.representation
    labels, notes = label_files.read(path, data.source)
    data.source.notes = [*data.source.notes, *notes]
    target.origin |= {"labels": str(path), "factor_names": list(labels)}
    target.metrics |= {
        name: _on_labelled_rows(metric, data, labels)
        for name, metric in target.metrics.items()
        if metric.needs == "factors"
    }
    target.metrics["readout"] = catalogue.Metric(lambda own, *_: _readout(own, labels), "codes")
