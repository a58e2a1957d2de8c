"""The page of a recording's signals."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kerasgroup.metrics.validation import standardise
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.report import curves, page, stills
from kerasgroup.runs import Run
from kerasgroup.signals import events
from kerasgroup.signals.recording import Signals

_MOMENTS = 24
_EXAMPLES = 3
_NAMED_EVENTS = 3
_SHOWN_CHANNELS = 5
_SAMPLED_VALUES = 1 << 22
# Of a latent's range: how near a frame must be to stand for a level.
_NEAR = 0.04


class _Level(NamedTuple):
    title: str
    rows: list[int]


def _levels(code: np.ndarray, count: int) -> list[_Level]:
    """Frames near a latent's low, middle and high values, from different times."""
    low, high = np.quantile(code, [0.01, 0.99])
    levels = []
    for name, value in {"low": low, "middle": (low + high) / 2, "high": high}.items():
        distances = np.abs(code - value)
        near = np.flatnonzero(distances <= distances.min() + _NEAR * (high - low))
        rows = np.unique(near[(np.arange(1, 2 * count, 2) * len(near)) // (2 * count)])
        levels.append(_Level(f"{name}: {code[rows].mean():.2f}", rows.tolist()))
    return levels


def _channels(model: Preprocessing) -> list[str]:
    return list(model.columns) or [f"feature {index}" for index in range(model.size)]


def _channel_table(signals: Signals, latent: int, model: Preprocessing) -> list[list[str]]:
    rows = np.arange(0, len(signals.codes), len(signals.codes) * model.size // _SAMPLED_VALUES + 1)
    vectors = signals.source.observations(rows).astype(float)
    code = signals.codes[rows, latent]
    closeness = np.abs((code - code.mean()) @ standardise(vectors, vectors))
    levels = _levels(code, 200)
    table = [["Channel", *(level.title for level in levels)]]
    for channel in np.argsort(-closeness, kind="stable")[:_SHOWN_CHANNELS]:
        decimals = int(np.clip(2 - np.floor(np.log10(model.scale[channel])), 0, 12))
        means = (vectors[level.rows, channel].mean() for level in levels)
        table.append([_channels(model)[channel], *(f"{mean:.{decimals}f}" for mean in means)])
    return table


def _described(signals: Signals, moment: events.Moment) -> dict[str, Any]:
    found = signals.events
    source = signals.source
    moves = [
        f"{curves.latent_title(signals, found.latent[i])} "
        f"{'rises' if found.size[i] > 0 else 'falls'} by {abs(found.size[i]):.1f} sd"
        for i in moment.events[:_NAMED_EVENTS]
    ]
    moves += [f"{len(moment.events) - _NAMED_EVENTS} more"] * (len(moment.events) > _NAMED_EVENTS)
    span = " to ".join(curves.when(source, row) for row in moment[:2])
    if source.origins and len(source.origins.files) > 1 and source.origins.frame[moment.start] >= 0:
        span = f"{source.origins.files[source.origins.file[moment.start]]}, {span}"
    return moment._asdict() | {"when": span, "what": "; ".join(moves)}


def _summary(signals: Signals, run: Run) -> list[str]:
    source = signals.source
    assert source.clips is not None
    counts = {"frame": len(source), "clip": source.clips[-1] + 1}
    counts |= {"active latent": len(signals.spreads), "event": len(signals.events.start)}
    listed = ", ".join(f"{count:,} {noun}{'s' * int(count != 1)}" for noun, count in counts.items())
    lines = [f"{listed}. The model is that of the run “{run.path.resolve().name}”."]
    if verdict := run.verdict():
        lines.append(f"Its verdict is “{verdict['verdict']}”. {verdict['reason']}")
    if max(len(signals.spreads), len(signals.namings)) > curves.MOST_OF_A_KIND:
        lines.append(f"Only the first {curves.MOST_OF_A_KIND} are drawn. signals.csv has them all.")
    return lines


def write(path: Path, signals: Signals, run: Run, model: Preprocessing, notes: list[str]) -> None:
    source = signals.source
    is_vector = model.kind == "vector"
    latents: list[dict[str, Any]] = []
    moments = events.largest(signals.events, _MOMENTS)
    wanted = [row for moment in moments for row in moment[:2]]
    for latent in list(signals.spreads)[: curves.MOST_OF_A_KIND]:
        levels = [] if is_vector else _levels(signals.codes[:, latent], _EXAMPLES)
        table = _channel_table(signals, latent, model) if is_vector else None
        title = curves.latent_title(signals, latent)
        latents.append({"title": title, "levels": levels, "table": table})
        wanted += [row for level in levels for row in level.rows]
    rows = stills.choose(signals.codes, wanted)
    data = curves.of(signals) | {"pictureRows": rows.tolist()}
    if is_vector:
        data["channels"] = _channels(model)[: stills.MOST_CHANNELS]
    data["pictures"] = (
        stills.readings(source, rows) if is_vector else stills.pictures(source, rows, model)
    )
    findings = [(title, naming.finding) for title, naming in signals.namings.items()]
    page.render(
        path,
        "signals.html",
        "signals.js",
        title=f"Signals of {Path(source.name).name}",
        summary=[*_summary(signals, run), *notes],
        data=data,
        labels=findings and [("Label", "Finding"), *findings],
        latents=latents,
        moments=[_described(signals, moment) for moment in moments],
    )
