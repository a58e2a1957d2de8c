"""Grids of images with labelled rows."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure

from kerasgroup.plots.figure import NotebookFigure

_CELL_INCHES = 0.75


def image_grid(images: np.ndarray, row_labels: Sequence[str], title: str) -> Figure:
    """Draws (rows, columns, height, width, channels) values in 0..1."""
    if images.shape[-1] != 3:
        images = np.repeat(images.mean(axis=-1, keepdims=True), 3, axis=-1)
    framed = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=1)
    rows, columns, height, width, _ = framed.shape
    size = (columns * _CELL_INCHES + 1.4, rows * _CELL_INCHES * min(height / width, 2) + 0.6)
    figure = NotebookFigure(size)
    axes = figure.subplots()
    sheet = framed.transpose(0, 2, 1, 3, 4).reshape(rows * height, columns * width, 3)
    axes.imshow(sheet.clip(0, 1), interpolation="nearest")
    axes.set_yticks((np.arange(rows) + 0.5) * height, row_labels)
    axes.set(xticks=[], title=title, frame_on=False)
    axes.tick_params(length=0)
    return figure


def reconstructions(originals: np.ndarray, rebuilt: np.ndarray) -> Figure:
    """Images above what a model makes of them."""
    return image_grid(
        np.stack([originals / _white(originals), rebuilt]), ["input", "rebuilt"], "Reconstructions"
    )


def _white(images: np.ndarray) -> float:
    return 255.0 if images.max() > 1 else 1.0


def pairs(first: np.ndarray, second: np.ndarray) -> Figure:
    """Both halves of some pairs and their difference: images, or vectors."""
    first, second = (half / _white(first) if half.ndim > 2 else half for half in (first, second))
    if first.ndim == 2:
        figure = NotebookFigure((8, 0.3 * len(first) + 1.5))
        axes = figure.subplots()
        figure.colorbar(axes.imshow(np.abs(first - second), aspect="auto", vmin=0))
        axes.set(xlabel="Feature", ylabel="Pair", title="Change within each pair")
        return figure
    rows = np.stack([first, second, np.abs(first - second)])
    return image_grid(rows, ["first", "second", "change"], "Sample pairs")


def traversals(
    decode: Callable[[np.ndarray], np.ndarray],
    codes: np.ndarray,
    columns: int = 10,
    most_latents: int = 16,
) -> Figure:
    """A row a latent, widest spread first: the most central of `codes`, with that one moved."""
    spreads = codes.std(axis=0)
    latents, grid = traversal_frames(decode, codes, columns, most_latents)
    labels = [f"latent {latent}\nsd {spreads[latent]:.2f}" for latent in latents]
    return image_grid(grid, labels, "Moving one latent at a time")


def traversal_frames(
    decode: Callable[[np.ndarray], np.ndarray], codes: np.ndarray, columns: int, most_latents: int
) -> tuple[np.ndarray, np.ndarray]:
    """The latents, and for each `columns` decoded images."""
    latents = np.argsort(-codes.std(axis=0), kind="stable")[:most_latents]
    typical = codes[np.abs(codes - np.median(codes, axis=0)).sum(axis=1).argmin()]
    moved = np.tile(typical, (len(latents), columns, 1))
    # Quantiles rather than even steps, which would fall in the gaps between discrete values.
    values = np.quantile(codes, (np.arange(columns) + 0.5) / columns, axis=0, method="nearest")
    moved[np.arange(len(latents)), :, latents] = values.T[latents]
    images = decode(moved.reshape(-1, codes.shape[1]))
    return latents, images.reshape(len(latents), columns, *images.shape[1:])
