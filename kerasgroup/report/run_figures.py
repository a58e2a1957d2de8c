"""The figures of a run that need its model and its data."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from kerasgroup import plots
from kerasgroup.datasets import Source
from kerasgroup.datasets.pairing.streams import FRESH_STEP, PairBatches
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import run_check
from kerasgroup.evaluation.representation import Representation
from kerasgroup.metrics import information
from kerasgroup.plots.image_grids import traversal_frames
from kerasgroup.report import page, run_page
from kerasgroup.runs import Run
from kerasgroup.utils import files

if TYPE_CHECKING:
    from kerasgroup.models import PairModel

_SAMPLE = 1000
_SHOWN = 10
_MOST_ANIMATED = 16
_PLOTTED_FRAMES = 3000


def write_with_page(run: Run, model: "PairModel", source: Source, pairs: PairBatches) -> Path:
    """Checks the run if it is due, draws its figures, and returns the page's path."""
    data = Representation(model.encode, source)
    run_check.ensure(run, data, model.steps_done)
    _draw(run, model, data, pairs)
    return run_page.write(run, model.steps_done)


def _draw(run: Run, model: "PairModel", data: Representation, pairs: PairBatches) -> None:
    source = data.source
    rows = np.random.default_rng(0).integers(len(source), size=_SAMPLE)
    codes = data.codes(rows)
    batch = pairs.at(FRESH_STEP)
    first, second = (batch[half][:_SHOWN] for half in ("first", "second"))
    scaled = source.preprocessing.scaled
    page.save(plots.pairs(scaled(first), scaled(second)), run.figures / "pairs.png")
    page.save(plots.changes(model.changed(first, second).mask), run.figures / "changes.svg")
    if source.pairing == "sequence":
        start = np.arange(min(len(source), _PLOTTED_FRAMES))
        page.save(plots.over_time(data.codes(start)), run.figures / "over_time.png")
    if source.factor_names:
        _draw_information(run, codes, source.factor_values(rows), source.factor_names)
    if source.preprocessing.kind == "vector":
        return
    # As training draws them, so that a room that is mostly empty does not pass for typical.
    rows = pairs.sample_rows()[0, -_SAMPLE:]
    codes = data.codes(rows)
    inputs = scaled(source.observations(rows[-_SHOWN:]))
    page.save(plots.reconstructions(inputs, model.decode(codes[-_SHOWN:])), run.reconstructions)
    varying = int(np.clip(np.count_nonzero(np.ptp(codes, axis=0)), 1, _MOST_ANIMATED))
    page.save(plots.traversals(model.decode, codes, most_latents=varying), run.traversals)
    latents, frames = traversal_frames(model.decode, codes, run_page.STEPS, varying)
    for latent, own in zip(latents, frames, strict=True):
        _animate(own, run.figures / f"latent_{latent:04d}.png")


def _draw_information(
    run: Run, codes: np.ndarray, factors: np.ndarray, names: tuple[str, ...]
) -> None:
    try:
        matrix = information.between(codes, factors).matrix
    except UsageError:
        return  # Such as a factor with too many classes, which `evaluate` will name.
    title = "Mutual information, in nats"
    page.save(plots.factor_matrix(matrix, names, title), run.figures / "information.svg")


def _animate(frames: np.ndarray, path: Path) -> None:
    """There and back, as an animated PNG."""
    frames = frames if frames.shape[-1] == 3 else frames.mean(axis=-1)
    there = [Image.fromarray(np.rint(255 * frame).astype(np.uint8)) for frame in frames]
    with files.atomic(path) as staged:
        there[0].save(
            staged,
            save_all=True,
            append_images=there[1:] + there[-2:0:-1],
            duration=run_page.FRAME_MILLISECONDS,
        )
