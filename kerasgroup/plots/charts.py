"""Curves, distributions and matrices, each narrow enough to read on a phone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kerasgroup.plots.figure import NotebookFigure, plain

_WIDTH = 4.4
_INK = "#1f5f9f"
_PALE = "#d5e4f3"
_MOST_DOTS = 30
_MOST_PRINTED_COLUMNS = 8


def _axes(height: float, title: str) -> tuple[Figure, Any]:
    figure = NotebookFigure((_WIDTH, height))
    figure.suptitle(plain(title), fontsize=11, wrap=True)
    axes = figure.subplots()
    axes.tick_params(labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def curve(history: Mapping[str, Sequence[float]], name: str = "loss") -> Figure:
    """One column of `history.csv` or of Keras's history, with its validation curve if any."""
    figure, axes = _axes(2.6, name.replace("_", " "))
    along = history.get("step", range(1, len(history[name]) + 1))
    marker = "." if len(along) < _MOST_DOTS else None
    axes.plot(along, history[name], color=_INK, marker=marker, label="training")
    if f"val_{name}" in history:
        axes.plot(along, history[f"val_{name}"], "C1", marker=marker, label="validation")
        axes.legend()
    axes.set_xlabel("step" if "step" in history else "epoch")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def over_time(codes: np.ndarray, most_latents: int = 16) -> Figure:
    """A strip for each latent that varies, from the codes of frames in order."""
    latents = np.flatnonzero(np.ptp(codes, axis=0))[:most_latents]
    figure = NotebookFigure((9, 0.9 + 0.6 * len(latents)))
    figure.suptitle("Latents over time", fontsize=11)
    strips = figure.subplots(max(1, len(latents)), sharex=True, squeeze=False)[:, 0]
    for latent, axes in zip(latents, strips, strict=False):
        axes.plot(codes[:, latent], color=_INK, linewidth=0.9)
        axes.set_ylabel(f"latent {latent}", rotation=0, ha="right", va="center")
        axes.set(yticks=[], xmargin=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
    strips[-1].set_xlabel("frame")
    return figure


def distributions(
    groups: Mapping[str, Sequence[float]], title: str, baseline: float | None = None
) -> Figure:
    """A box a group: its quartiles and range, with each value if they are few."""
    figure, axes = _axes(0.85 + 0.3 * len(groups), title)
    axes.boxplot(
        list(groups.values()),
        orientation="horizontal",
        whis=(0, 100),
        widths=0.6,
        patch_artist=True,
        tick_labels=list(map(plain, groups)),
        boxprops={"facecolor": _PALE, "edgecolor": _INK},
        medianprops={"color": "black"},
    )
    for place, values in enumerate(groups.values(), 1):
        if len(values) <= _MOST_DOTS:
            axes.plot(values, [place] * len(values), ".", color=_INK, zorder=3)
    if baseline is not None:
        axes.axvline(baseline, color="grey", linestyle=":")
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid(axis="x", color="0.9")
    return figure


def heat_map(
    values: Any, rows: Sequence[Any], columns: Sequence[Any], title: str, signed: bool = False
) -> Figure:
    """Values from 0 up, or if `signed` from -1 to 1. NaNs are left blank."""
    values = np.asarray(values, float)
    slanted = max(len(str(name)) for name in columns) > 3
    figure, axes = _axes(min(0.9 + 0.8 * slanted + 0.25 * len(rows), 12), title)
    top = 1.0 if signed else max(values.max(), 1e-9)
    scale = {"cmap": "RdBu", "vmin": -1} if signed else {"cmap": "Blues", "vmin": 0}
    axes.imshow(values, aspect="auto", vmax=top, interpolation="nearest", **scale)
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(range(len(columns)), [plain(name)[:28] for name in columns], **slant)
    axes.set_yticks(range(len(rows)), [plain(name)[:28] for name in rows])
    if len(columns) <= _MOST_PRINTED_COLUMNS and len(rows) <= 40:
        for row, column in np.argwhere(np.isfinite(values)):
            value = values[row, column]
            colour = "white" if abs(value) > 0.6 * top else "black"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=8, color=colour)
    return figure


def factor_matrix(matrix: Any, factor_names: Sequence[str], title: str) -> Figure:
    """A matrix with a row a latent and a column a factor, such as DCI's `importance`."""
    return heat_map(matrix, [f"latent {i}" for i in range(len(matrix))], factor_names, title)


def changes(mask: np.ndarray) -> Figure:
    """The `mask` of `model.changed`: a row a pair, and dark where a latent changed."""
    pairs = [f"pair {number}" for number in range(1, len(mask) + 1)]
    figure = heat_map(mask, pairs, range(mask.shape[1]), "Latents that change")
    for label in list(figure.axes[0].texts):
        label.remove()
    figure.axes[0].set_xlabel("latent")
    return figure
