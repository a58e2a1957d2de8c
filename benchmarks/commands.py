"""Whole commands, start-up included."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import videos
from benchmarks.harness import Bench, header, row
from kerasgroup import datasets
from kerasgroup.sweeps import results, selection
from kerasgroup.utils import environment

_PLAIN_PILLOW = """
import pathlib, sys, numpy as np
from PIL import Image
files = pathlib.Path(sys.argv[1]).iterdir()
np.stack([np.asarray(Image.open(f).convert("RGB").resize((64, 64), Image.BOX)) for f in files])
"""
_PLAIN_PYAV = """
import sys, av, numpy as np
frames = av.open(sys.argv[1]).decode(video=0)
np.stack([np.asarray(frame.to_image().resize((64, 64), 4)) for frame in frames])
"""


def whole_commands(bench: Bench) -> None:
    header("Whole commands", ["Command", "Seconds", "Peak GB"])
    python = (sys.executable, "-m", "kerasgroup", "train")
    timed = {
        "train --help": bench.run(*python, "--help"),
        "An unknown flag": bench.run(*python, "--stpes=1", fails=True),
        "A bad value": bench.run(*python, "--data=rooms", "--out=none", "--k=9", fails=True),
    }
    for name in ("64 px colour", "64 px colour, ten times the rows"):
        run, grid = bench.fresh(), bench.grid(name)
        timed[f"train, 1 step: {name}"] = bench.command("train", data=grid, out=run, steps=1)
        timed[f"encode: {name}"] = bench.command("encode", run=run, out=run / "codes.npz")
        six = "beta_vae,factor_vae,mig,dci,modularity,sap"
        timed[f"evaluate, six scores: {name}"] = bench.command("evaluate", run=run, metrics=six)
    _write_results(sweep := bench.fresh())
    timed["report on 6,000 results"] = bench.command("report", sweep=sweep)
    for name, finished in timed.items():
        row(name, finished.seconds, finished.peak_gigabytes)


def _write_results(folder: Path) -> None:
    """The paper's grid, with random values for every score and task."""
    columns = ["beta_vae", "factor_vae", "mig", "dci", "modularity", "sap", "dci_completeness"]
    columns += ["selection_loss", "selection_loss_loss", "selection_loss_elbo", "downstream"]
    columns += [f"downstream_boosted_trees_{10**power}" for power in range(1, 5)]
    columns += ["fairness", "reasoning", "reasoning_step_1000", "covariate_shift"]
    columns += ["covariate_shift_mean_test_accuracy", "covariate_shift_prior_accuracy"]
    rng = np.random.default_rng(0)
    rows = [
        {"data": f"data_{d}", "method": method, "k": str(k), "seed": seed, "value": beta}
        | {"status": "done", "is_paired": True, "preset": "reference", "steps": 300_000}
        | dict(zip(columns, rng.random(len(columns)), strict=True))
        for d in range(3, 8)
        for method in ("ada_gvae", "ada_mlvae", "gvae", "mlvae")
        for k in (*range(1, d), "random")
        for beta in range(6)
        for seed in range(10)
    ]
    selection.mark(folder, rows, "loss")
    results.write_table(folder / results.TABLE, rows)


def preparation(bench: Bench) -> None:
    """Beside a plain loop that holds every frame in memory and caches nothing."""
    columns = ["Input", "Seconds", "Peak GB", "Again, cached", "Plain loop", "Speed against it"]
    header("prepare", columns)
    rooms = datasets.load("rooms").observations(np.arange(0, 480_000, 4801))
    large = rooms.repeat(6, axis=1).repeat(10, axis=2)
    for count in (1000, 10_000):
        folder, video = bench.fresh(), bench.fresh() / "clip.mp4"
        for number in range(count):
            if number < len(large):
                Image.fromarray(large[number]).save(folder / f"{number}.jpg")
            else:
                (folder / f"{number}.jpg").hardlink_to(folder / f"{number % len(large)}.jpg")
        videos.write(
            video, (large[number // 5 % len(large)] for number in range(count)), "ultrafast"
        )
        for kind, data, loop in (
            ("JPEGs", folder, _PLAIN_PILLOW),
            ("video frames", video, _PLAIN_PYAV),
        ):
            first, again = (bench.command("prepare", data=data) for _ in range(2))
            plain = bench.run(sys.executable, "-c", loop, data).seconds
            measured = (first.seconds, first.peak_gigabytes, again.seconds, plain)
            row(f"{count:,} {kind} of 640x384", *measured, plain / first.seconds)


def short_runs(bench: Bench) -> None:
    grid, cores, count = bench.grid("64 px colour"), environment.usable_cores(), 8
    flags = {"data": grid, "steps": 50, "preset": "reference"}
    sweep = bench.command(
        "sweep",
        **flags,
        methods="ada_gvae",
        seeds=count * cores,
        metrics="mig",
        out=(out := bench.fresh()),
        set="beta=1",
        **{"set=loss_batches": 10},
    )
    seconds = [own["seconds"] for own in results.read_table(out)]
    alone = bench.command("train", **flags, out=(run := bench.fresh())).seconds
    alone += bench.command(
        "evaluate", run=run, metrics="mig,selection_loss", set="loss_batches=10"
    ).seconds
    header(f"A sweep of {count * cores} runs of 50 steps", ["Measure", "Value"])
    row("Share of cores busy, by processor time", sweep.processor_seconds / sweep.seconds / cores)
    held = sum(
        (folder / results.RECORD).stat().st_mtime - (folder / "config.json").stat().st_mtime
        for folder in out.glob("runs/*/*/*/seed_*")
    )
    row("Share of the workers' time within a run, by the clock", held / sweep.seconds / cores)
    row("Seconds of training in a worker's first run", max(seconds))
    row("Seconds of training in a later run", float(np.median(seconds)))
    row("Seconds a run, all told", sweep.seconds / len(seconds))
    row("Seconds for train and evaluate as commands", alone)
