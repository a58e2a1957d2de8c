"""A recording's signals at no more points than a page can hold, packed for its script."""

from typing import Any

import numpy as np

from kerasgroup.datasets import Source
from kerasgroup.datasets.readers import cuts
from kerasgroup.report.page import base64_of
from kerasgroup.signals.naming import Naming
from kerasgroup.signals.recording import Signals

MOST_OF_A_KIND = 32
_MOST_POINTS = 30_000
_MOST_VALUES = 300_000
_MOST_NAME_CHARACTERS = 1_500_000
_MOST_MARKS = 300
_NAMES_OF_A_LATENT = 2
_TOP = 65_535
# A longer wait, in usual steps, is drawn as this long.
_LONGEST_STEP = 1000
# Without times, and for rows further apart than a second.
_FRAMES_A_SECOND = 15


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64_of(values.astype(dtype).tobytes())


def when(source: Source, row: int) -> str:
    """As `1:02.50`; or a date; or a frame's number."""
    seconds = float(source.seconds[row]) if source.origins else np.nan
    if np.isnan(seconds):
        return f"frame {row:,}"
    if source.origins and source.origins.dates:
        return source.name_of(row).rpartition("#")[2].replace("T", " ")
    minutes, rest = divmod(round(abs(seconds), 2), 60)
    hours = f"{minutes // 60:.0f}:{minutes % 60:02.0f}" if minutes >= 60 else f"{minutes:.0f}"
    return f"{'-' * (seconds < 0)}{hours}:{rest:05.2f}"


def _places(source: Source) -> tuple[np.ndarray, float]:
    """Each frame's place along the axis, on which files follow each other; and a playing speed."""
    steps = np.diff(source.seconds)
    usual = cuts.usual_step(source.seconds) or 1.0
    steps = np.where(steps > 0, steps.clip(max=_LONGEST_STEP * usual), usual * (steps != 0))
    is_real_time = usual < 1 and not np.isnan(source.seconds).any()
    return np.append(0, np.cumsum(steps)), 1.0 if is_real_time else _FRAMES_A_SECOND * usual


def _strip(title: str, values: np.ndarray, rows: np.ndarray, also: np.ndarray) -> dict[str, Any]:
    """`also` holds further values that must be in view."""
    low = float(min(values.min(), also.min()))
    high = float(max(values.max(), also.max(), low + 1e-9 * (1 + abs(low))))
    curves = [values[rows]]
    if len(rows) < len(values):
        curves += [extreme.reduceat(values, rows) for extreme in (np.minimum, np.maximum)]
    return {
        "title": title,
        "low": low,
        "high": high,
        "decimals": int(np.clip(2 - np.floor(np.log10(high - low)), 0, 20)),
        "curves": [_packed(np.rint((each - low) / (high - low) * _TOP), "<u2") for each in curves],
        "moves": "",
    }


def latent_title(signals: Signals, latent: int) -> str:
    named = ", ".join(signals.titles_of(latent)[:_NAMES_OF_A_LATENT])
    return f"Latent {latent}" + (named and f" ({named})")


def _of_latent(signals: Signals, latent: int, rows: np.ndarray) -> dict[str, Any]:
    events = signals.events
    own = events.latent == latent
    moves = np.zeros(len(signals.codes) + 1)
    np.add.at(moves, events.start[own], np.sign(events.size[own]))
    np.add.at(moves, events.end[own], -np.sign(events.size[own]))
    values = signals.codes[:, latent].astype(float)
    # In a quiet recording, noise should not fill the strip.
    usual = values.mean() + signals.spreads[latent] * np.array([-1, 1])
    strip = _strip(latent_title(signals, latent), values, rows, usual)
    return strip | {"moves": _packed(np.sign(np.add.reduceat(np.cumsum(moves), rows)), "i1")}


def _of_label(title: str, naming: Naming, rows: np.ndarray) -> dict[str, Any]:
    assert naming.values is not None
    label = naming.label
    strip = _strip(f"{title} (readout)", naming.values, rows, label.values)
    shown = slice(None, None, len(label.rows) // _MOST_MARKS + 1)
    points = np.searchsorted(rows, label.rows[shown], side="right") - 1
    heights = (label.values[shown] - strip["low"]) / (strip["high"] - strip["low"]) * _TOP
    marks = np.stack([points, heights], axis=1).astype(int).tolist()
    return strip | {"marks": marks, "classes": list(label.classes) or None}


def of(signals: Signals) -> dict[str, Any]:
    source = signals.source
    assert source.clips is not None
    latents = list(signals.spreads)[:MOST_OF_A_KIND]
    predicted = [item for item in signals.namings.items() if item[1].values is not None]
    predicted = predicted[:MOST_OF_A_KIND]
    most = min(_MOST_POINTS, _MOST_VALUES // max(1, len(latents) + len(predicted)))
    most = min(most, _MOST_NAME_CHARACTERS // (20 + len(ascii(source.name_of(len(source) - 1)))))
    rows = np.arange(0, len(source), -(-len(source) // most))
    places, speed = _places(source)
    names = (
        f"{when(source, row)}\t{' '.join(source.name_of(row).split())}" for row in rows.tolist()
    )
    strips = [_of_latent(signals, latent, rows) for latent in latents]
    return {
        "count": len(rows),
        "rows": _packed(rows, "<i4"),
        "places": _packed(places[rows], "<f8"),
        "breaks": _packed(np.diff(source.clips[rows], prepend=-1) > 0, "u1"),
        "names": "\n".join(names),
        "speed": speed,
        "strips": strips + [_of_label(*item, rows) for item in predicted],
    }
