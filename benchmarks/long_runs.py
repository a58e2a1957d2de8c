"""Scores that take whole training runs."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import videos
from benchmarks.harness import Bench, header, row
from kerasgroup import datasets, workflows

_FRAMES = 20_000
_HUES, _SHAPE = (0, 1, 2), 4


def _walk(by_notches: bool) -> Iterator[np.ndarray]:
    """Each frame changes one or two factors: to any value, or to a neighbouring one."""
    rooms, rng = datasets.load("rooms"), np.random.default_rng(0)
    grid = rooms.require_grid("A walk")
    factors = grid.sample(rng)
    while True:
        for factor in rng.permutation(len(factors))[: rng.integers(1, 3)]:
            size, notch = grid.sizes[factor], rng.choice((-1, 1))
            if not by_notches or factor == _SHAPE:
                factors[factor] = rng.integers(size)
            elif factor in _HUES or 0 <= factors[factor] + notch < size:
                factors[factor] = (factors[factor] + notch) % size
            else:
                factors[factor] -= notch
        yield rooms.observations(grid.rows(factors[None]))[0]


def random_walks(bench: Bench) -> None:
    """Trained on an MP4 without labels, and scored on the grid of `rooms`."""
    names = {"jumps.mp4": False, "notches.mp4": True}
    files = [
        videos.write(bench.folder / name, itertools.islice(_walk(by_notches), _FRAMES))
        for name, by_notches in names.items()
    ]
    out = bench.folder / "sweep"
    rows = workflows.sweep(
        out, data=files, methods="sparse_contrastive", ignore_noise=[True, False], loss_batches=20
    )
    header(
        "Random walks as video",
        ["Walk", "Setting", "DCI", "MIG", "Active latents", "Changed in a pair"],
    )
    for own in rows:
        scores = workflows.evaluate(out / own["run"], data="rooms", metrics="dci,mig")
        labelled = (scores[name]["score"] for name in ("dci", "mig"))
        row(own["data"], own["variation"], *labelled, own["active_latents"], own["changed_latents"])


def paper_runs(bench: Bench) -> None:
    """The `reference` preset's 300,000 steps, for a GPU. It is kept, and resumes."""
    flags: dict[str, Any] = {"methods": "ada_gvae", "preset": "reference", "beta": 1, "seeds": 5}
    workflows.sweep(
        out := "runs/paper_runs", data=["cars3d", "sprites"], booster="sklearn", **flags
    )
    print(f"The medians, beside the paper's: {workflows.report(sweep=out)}")
