"""`inspect`: what was read, in words and as sample pairs."""

from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup import datasets
from kerasgroup.datasets import description, excerpt, loading
from kerasgroup.datasets.loading import DataLike
from kerasgroup.datasets.pairing import samplers
from kerasgroup.errors import UsageError, check_choice
from kerasgroup.preprocessing.pixels import SizeLike
from kerasgroup.utils import files

_SHOWN_PAIRS = 10
# All three formats hold a title as plain text.
_TITLE = "Sample pairs from kerasgroup inspect"
_MOST_DRAWING_BYTES = 1 << 26


def _is_our_drawing(path: Path) -> bool:
    return path.stat().st_size < _MOST_DRAWING_BYTES and _TITLE.encode() in path.read_bytes()


def _check_drawing(out: Path, source: datasets.Source) -> None:
    """Refuses an output that would replace a user's file, or become part of the data."""
    check_choice("ending of --out", out.suffix.lower(), (".png", ".svg", ".pdf"))
    files.check_replaceable(out, _is_our_drawing, "inspect")
    is_within = out.resolve().is_relative_to(Path(source.name).resolve())
    if is_within and out.suffix.lower() == ".png" and not loading.is_name(source.name):
        raise UsageError(f"--out would add a frame to the data. Put it outside {source.name}.")


def inspect(
    data: DataLike,
    out: files.PathLike | None = None,
    *,
    image_size: SizeLike | None = None,
    **pairing: Any,
) -> list[str]:
    """Lines that say what was read. Sample pairs are drawn to `out`, a PNG, SVG or PDF file.

    Args:
        pairing: `k`, `sampler`, `gap` or `seed`, as for `train`; and `crop` and the other options
            of `datasets.load`.
    """
    source = datasets.load(data, image_size=image_size, **excerpt.taken_from(pairing))
    try:
        pairing |= samplers.resolved(source, pairing)
        sampler = datasets.batches(source, batch_size=_SHOWN_PAIRS, **pairing).sampler
    except UsageError as error:
        raise UsageError(
            "\n".join([str(error), *description.summary(source), *source.notes])
        ) from error
    lines = description.summary(source, sampler)
    if source.pairing != "factors":
        lines.append(description.held_out(source, pairing["gap"]))
    lines += description.warnings(source, sampler)
    rows = sampler(0)
    examples = zip(rows.first[:3].tolist(), rows.second[:3].tolist(), strict=True)
    lines += [f"A pair: {source.name_of(a)} and {source.name_of(b)}" for a, b in examples]
    if out is not None:
        from kerasgroup import plots

        out = Path(out).expanduser()
        _check_drawing(out, source)
        halves = (source.preprocessing.scaled(source.observations(half)) for half in rows[:2])
        with files.atomic(out) as path:
            plots.pairs(*map(np.asarray, halves)).savefig(path, metadata={"Title": _TITLE})
        lines.append(f"Sample pairs are drawn in {out}")
    return lines
