"""What a few labels say about the latents, and the latents about each label."""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from kerasgroup.datasets.readers.label_files import Label
from kerasgroup.metrics import readout

_MOST_LATENTS = 32
_LEAST_R2 = 0.25
# Of unrelated labels on that many frames, under one in twenty reaches this over their number.
_R2_BY_CHANCE = 3.5


class Naming(NamedTuple):
    """
    Attributes:
        values: the label of every frame; None if the codes can't predict it.
        scores: those of `scores.json`.
        finding: the same in a sentence or two.
    """

    label: Label
    values: np.ndarray | None
    scores: dict[str, Any]
    finding: str


def _targets(label: Label) -> np.ndarray:
    return np.eye(len(label.classes))[label.values] if label.classes else label.values[:, None]


def _decoded(predicted: np.ndarray, label: Label) -> np.ndarray:
    if label.classes:
        return predicted.argmax(axis=1)
    is_switch = len(np.unique(label.values)) == 2
    return (
        predicted[:, 0].clip(label.values.min(), label.values.max())
        if is_switch
        else predicted[:, 0]
    )


def _obstacle(label: Label, latents: list[int]) -> str | None:
    if len(label.rows) < readout.LEAST_ROWS:
        return f"it has {len(label.rows)} labelled frames, and needs {readout.LEAST_ROWS}"
    if not np.ptp(label.values):
        return "it has the same value in every labelled frame"
    return None if latents else "no latent varies"


def _unpredicted(label: Label, scores: dict[str, Any], why: str) -> Naming:
    finding = f"The codes can't predict it: {why}."
    return Naming(label, None, scores | {"is_predictable": False}, finding)


def name(codes: np.ndarray, latents: list[int], label: Label) -> Naming:
    """Fits a readout of those latents, given the codes of all frames."""
    latents = [latent for latent in latents if np.ptp(codes[:, latent]) > 1e-6]
    latents = sorted(sorted(latents, key=lambda i: -codes[:, i].std())[:_MOST_LATENTS])
    scores: dict[str, Any] = {"labelled_frames": len(label.rows)}
    if why := _obstacle(label, latents):
        return _unpredicted(label, scores, why)
    found = readout.fit(codes[:, latents], label.rows, _targets(label))
    used = label._replace(rows=found.rows, values=label.values[np.isin(label.rows, found.rows)])
    targets = _targets(used)
    tested = _decoded(found.held_out, label)
    residuals = targets - (found.held_out if label.classes else tested[:, None])
    r2 = float(1 - np.mean(residuals**2) / max(targets.var(axis=0).mean(), 1e-300))
    best = latents[found.best]
    scores |= {"r2": r2, "latent": best, "latents": [latents[index] for index in found.latents]}
    if label.classes:
        scores["accuracy"] = float(np.mean(tested == used.values))
        scores["commonest_share"] = float(targets.mean(axis=0).max())
        how = "tells its classes apart best"
        errors = (
            f"right in {scores['accuracy']:.0%} of frames, where always guessing the commonest "
            f"class gives {scores['commonest_share']:.0%}"
        )
    else:
        ranks = rankdata([codes[used.rows, best], used.values], axis=1)
        correlation = float(np.corrcoef(ranks)[0, 1]) if np.ptp(ranks, axis=1).all() else 0.0
        scores |= {"correlation": correlation, "error": float(np.abs(residuals).mean())}
        how = f"predicts it best, with a rank correlation of {correlation:.2f}"
        errors = f"off by {scores['error']:.3g} on average"
    if r2 < (least := max(_LEAST_R2, _R2_BY_CHANCE / len(label.rows))):
        why = (
            f"on held-out stretches R² is {r2:.2f}, and {len(label.rows):,} labels need {least:.2f}"
        )
        return _unpredicted(label, scores, why)
    finding = (
        f"Latent {best} {how}. On held-out stretches of its {len(label.rows):,} labelled frames, "
        f"the readout has an R² of {r2:.2f}, and is {errors}."
    )
    return Naming(
        label, _decoded(found.predicted, label), scores | {"is_predictable": True}, finding
    )
