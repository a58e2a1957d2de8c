"""From the measures of a sequence's codes to a verdict in plain words, with a next step."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from kerasgroup.evaluation.held_out import Findings, Measures

_LEAST_MOVEMENT = 20
# Beyond this, a pair is hardly more alike than two frames at random.
_LARGEST_JUMP = 0.8
_GRADUAL_JUMP = 0.4
_ENOUGH_STEPS = 800
_ROUGHEST = 2.0
_ROUGHER_THAN_PCA = 1.5
# Chance alone gives a sparsity of about 1 / √pairs.
_LEAST_SPARSITY = (0.025, 0.1)
_CLEARLY_MORE = 0.05
_WIDE_LEAD = 0.2
_TIE = 0.1
_NEARLY_AS_MUCH = 0.75
_NAMES = {"model": "This model", "pca": "PCA", "sfa": "Linear slow features"}
_COLUMNS = ("explained", "sparsity", "roughness")
LEGEND = (
    "All three are measured on frames that training never saw. Explained is the share of their "
    "variance that the codes predict. Sparsity is 1 if one latent changes at a time, and 0 if "
    "any mixture of them would do as well. Roughness is about 1, unless the codes jump about "
    "more on new frames than on those of training."
)


class Verdict(NamedTuple):
    verdict: str
    reason: str
    next_step: str


def _beats(model: Measures, linear: Measures, margin: float) -> bool:
    """Better by `margin`, and in neither way much worse."""
    sparser = (model.sparsity or 0) - (linear.sparsity or 0)
    # A short recording holds out only a few movements, so a wide lead in training breaks a tie.
    lead = (model.training_sparsity or 0) - (linear.training_sparsity or 0)
    if sparser > margin or (lead > _WIDE_LEAD and sparser > -_TIE):
        return model.explained >= _NEARLY_AS_MUCH * linear.explained
    return sparser > -margin and max(sparser, 0) + model.explained - linear.explained > margin


def _better_training(found: Findings, settings: Mapping[str, Any], otherwise: str) -> str:
    is_jumpy = found.jump > _GRADUAL_JUMP
    if is_jumpy and settings["gap"] > 1:
        return "The frames of a pair are far apart. Train with --gap=auto, into a new --out."
    if is_jumpy and settings["method"] != "sparse_contrastive":
        return "The frames jump. Train with --method=sparse_contrastive, into a new --out."
    if not is_jumpy and settings["method"] != "sparse_motion":
        return (
            "Train with --method=sparse_motion, which is made for gradual change, into a new --out."
        )
    if settings["steps"] < _ENOUGH_STEPS:
        return f"Train for longer: repeat the command with --steps={_ENOUGH_STEPS}."
    return otherwise


def _of_the_data(found: Findings, settings: Mapping[str, Any]) -> Verdict | None:
    record_more = "Record for longer, or train on a folder of several clips of the same scene."
    if not found.jump:
        return Verdict("too little data", "Nothing changes in the frames.", record_more)
    if not found.held_out_pairs:
        reason = "It is too short to hold frames out, so the codes could not be checked."
        return Verdict("too little data", reason, record_more)
    if found.movement < _LEAST_MOVEMENT:
        reason = (
            f"The scene changes completely about {found.movement:.0f} times in training, and "
            f"{_LEAST_MOVEMENT} are needed to tell its factors apart."
        )
        return Verdict("too little data", reason, record_more)
    if found.jump > _LARGEST_JUMP:
        reason = "The two frames of a pair differ almost as much as unrelated ones."
        step = "Check that the frames are in order, and record at a higher rate."
        return Verdict(
            "not sparse", reason, "Use a smaller --gap." if settings["gap"] > 1 else step
        )
    return None


def _of_the_codes(found: Findings, settings: Mapping[str, Any]) -> Verdict:
    if not found.active_latents:
        step = _better_training(
            found, settings, "Lower --set=sparsity, and train into a new --out."
        )
        return Verdict("no better than linear", "No latent varies.", step)
    model = found.measures["model"]
    if model.roughness > max(_ROUGHEST, _ROUGHER_THAN_PCA * found.measures["pca"].roughness):
        reason = (
            f"The latents move {model.roughness:.1f} times as much on new frames as on those of "
            "training, so they tell moments apart and not causes."
        )
        step = _better_training(found, settings, "Record for longer, so that each movement recurs.")
        return Verdict("memorised", reason, step)
    least = np.clip(1.5 * found.compared_pairs**-0.5, *_LEAST_SPARSITY)
    if model.sparsity is not None and model.sparsity < least:
        reason = "The latents change all at once, so each is likely to mix several factors."
        step = "Record stretches in which one thing changes at a time, with any camera fixed."
        return Verdict("not sparse", reason, _better_training(found, settings, step))
    for name, words in {"pca": "PCA", "sfa": "linear slow features"}.items():
        if not _beats(model, found.measures[name], min(least, _CLEARLY_MORE)):
            reason = f"On new frames, the codes of {words} are about as good, or better."
            step = f"Use {words}; or for a video, fix the camera and --crop to what moves."
            return Verdict("no better than linear", reason, _better_training(found, settings, step))
    reason = (
        f"On new frames, the {found.active_latents} active latents stay smooth, and do better "
        "than PCA and linear slow features."
    )
    return Verdict("good", reason, "See and name the latents with `kerasgroup signals`.")


def judge(found: Findings, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What `verdict.json` holds, for a run with those settings."""
    verdict = _of_the_data(found, settings) or _of_the_codes(found, settings)
    measures = {name: own._asdict() for name, own in found.measures.items()}
    return verdict._asdict() | found._asdict() | {"measures": measures}


def table(measures: Mapping[str, Mapping[str, float | None]]) -> list[list[str]]:
    """The stored `measures` as rows of text under a header; no rows if there are none."""
    rows = [
        [
            _NAMES[name],
            *("-" if own[key] is None else f"{own[key]:.2f}" for key in _COLUMNS),
        ]
        for name, own in measures.items()
    ]
    return [["Held-out frames", *map(str.capitalize, _COLUMNS)], *rows] if rows else []
