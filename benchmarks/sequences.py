"""Trains on recordings with default settings and no labels, and prints the scores as tables.

Finished runs are kept in --out, so the command goes on where it stopped.
"""

import argparse
import functools
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from benchmarks import recordings, videos
from benchmarks.harness import Bench, row
from kerasgroup import datasets, metrics, workflows
from kerasgroup.datasets.pairing import pace, pair_tables
from kerasgroup.metrics import linear_baselines
from kerasgroup.runs import Run
from kerasgroup.utils import files

_SCORED = 10_000
_TEST_SEED = 99
_LATENTS = 10
Scores = dict[str, Any]


class Case(NamedTuple):
    """What to train on; and any observations to score on, with their factors."""

    training: Path
    test: np.ndarray | None = None
    factors: np.ndarray | None = None


def _everything(source: datasets.Source) -> np.ndarray:
    return source.observations(np.arange(len(source)))


def _saved(source: datasets.Source, stem: Path) -> Path:
    """Pictures go through H.264."""
    if source.preprocessing.kind != "vector":
        return videos.write(stem.with_suffix(".mp4"), _everything(source))
    np.save(stem.with_suffix(".npy"), _everything(source))
    return stem.with_suffix(".npy")


def _rendered(
    render: Callable[..., datasets.Source], frames: int, bench: Bench, seed: int, **options: int
) -> Case:
    """Each seed has a recording of its own, and all are scored on one more."""
    unseen = render(_SCORED, _TEST_SEED)
    test = _everything(datasets.load(_saved(unseen, bench.folder / "test")))
    training = _saved(render(frames, seed, **options), bench.folder / "training")
    return Case(training, test, unseen.factors(np.arange(_SCORED)))


def _kitti(bench: Bench, seed: int, by_people: bool = False) -> Case:
    folder = bench.options.recordings / "sequences"
    with np.load(folder / "kitti_masks.npz") as data:
        frames, clips, factors = (data[name] for name in ("frames", "clips", "factors"))
    scored = np.load(folder / "kitti_masks_person.npy") % 5 == seed % 5
    trained = ~scored
    if not by_people:
        scored = trained = np.ones(len(frames), bool)
    np.savez(path := bench.folder / "training.npz", frames=frames[trained], clips=clips[trained])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(scored))[:_SCORED]
    return Case(path, frames[rows], factors[rows])


CASES: dict[str, Callable[[Bench, int], Case]] = {
    "kitti": _kitti,
    "kitti_new_people": functools.partial(_kitti, by_people=True),
    "glide": functools.partial(_rendered, datasets.Glide, 3000),
    "glide_slow": functools.partial(_rendered, datasets.Glide, 3000, slowdown=5),
    "glide_slow_long": functools.partial(_rendered, datasets.Glide, 15_000, slowdown=5),
    "glide_short": functools.partial(_rendered, datasets.Glide, 1000),
    "two_objects": functools.partial(_rendered, recordings.two_objects, 3000),
    "sensors": functools.partial(_rendered, recordings.sensors, 3000),
    "sensors_long": functools.partial(_rendered, recordings.sensors, 10_000),
    "panning": functools.partial(_rendered, recordings.panning, 3000),
    "walkers": lambda bench, _: Case(bench.options.recordings / "sequences/walkers.mp4"),
    "bottle": lambda bench, _: Case(bench.options.recordings / "video/bottle-detection.mp4"),
}


def _walkers(codes: np.ndarray, reference_file: Path) -> Scores:
    reference = np.genfromtxt(reference_file, delimiter=",", names=True)
    present, codes = reference["present"] > 0, codes[:, np.ptp(codes, axis=0) > 0]
    return {
        "presence_auc": max(0.5 + abs(roc_auc_score(present, code) - 0.5) for code in codes.T),
        "x": max(abs(spearmanr(code[present], reference["x"][present])[0]) for code in codes.T),
        "empty_spread": np.median(codes[~present].std(axis=0) / codes.std(axis=0)),
    }


def _alarms(model: Any, frames: np.ndarray) -> Scores:
    """How often `changed` fires; a pair clearly moves if a pixel changes by over 32 of 255."""
    largest = pair_tables.largest_change(model.preprocessing, frames[:-1], frames[1:])
    fires = model.changed(frames[:-1], frames[1:]).counts > 0
    pairs = np.arange(len(largest))[:, None] + [0, 1]
    still = pair_tables.is_still(datasets.load(frames), pairs)
    moving = largest > pair_tables.NOISE_RANGE[1]
    return {"fires_still": fires[still].mean(), "fires_moving": fires[moving].mean()}


def _ours(bench: Bench, case: Case, method: str, seed: int) -> tuple[np.ndarray, Scores]:
    """A `method` such as sparse_motion+moments=False brings a setting."""
    method, _, setting = method.partition("+")
    run, flags = Run(bench.folder / "run"), {"set": setting} if setting else {}
    finished = bench.command(
        "train", data=case.training, out=run.path, method=method, preset="fast", seed=seed, **flags
    )
    model = workflows.load_model(run)
    found: Scores = {
        "training_seconds": float(run.history_file.read_text().rsplit(",", 1)[-1]),
        "command_seconds": finished.seconds,
        "verdict": files.read_json(run.verdict_file)["verdict"],
    }
    if case.test is not None:
        return model.encode(case.test), found
    frames = _everything(datasets.load(case.training))
    return model.encode(frames), found | _alarms(model, frames)


def _peer(bench: Bench, case: Case, method: str, seed: int) -> tuple[np.ndarray, Scores]:
    """These take vectors, so they get 16x16 thumbnails."""
    source = datasets.load(case.training)
    frames = _everything(source)
    training, test = (
        pace.thumbnails(source.preprocessing, each, 16)
        for each in (frames, frames if case.test is None else case.test)
    )
    if method == "pca":
        return linear_baselines.pca(training, _LATENTS)(test), {}
    if method == "sfa":
        pairs = pair_tables.of_sequence(source, pace.gap_for(source), held_out=False).rows
        return linear_baselines.sfa(training[pairs[:, 0]], training[pairs[:, 1]], _LATENTS)(
            test
        ), {}
    centre = training.mean(axis=0)
    scale = (training - centre).std()
    arrays, codes = bench.folder / "rows.npz", bench.folder / "codes.npy"
    np.savez(arrays, training=(training - centre) / scale, test=(test - centre) / scale)
    options = bench.options
    found = bench.script(
        options.cebra_python, "cebra_peer.py", arrays, codes, options.seconds, seed
    )
    return np.load(codes), found


def measure(options: argparse.Namespace, name: str, method: str, seed: int) -> Scores:
    folder = options.out / name / method / f"seed_{seed}"
    if not (result := folder / "result.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(folder, options)
        case = CASES[name](bench, seed)
        contender = _peer if method in ("pca", "sfa", "cebra") else _ours
        codes, found = contender(bench, case, method, seed)
        if case.factors is not None:
            found = {"mcc": metrics.mcc(codes, case.factors)["score"]} | found
        if name == "walkers":
            found = _walkers(codes, case.training.with_name("walkers_reference.csv")) | found
        files.write_json(result, found | {"active": int(np.sum(np.ptp(codes, axis=0) > 0))})
    return json.loads(result.read_text())


def _summary(values: list[Any]) -> str:
    if isinstance(values[0], str):
        return ", ".join(values)
    return f"{np.median(values):.3f} ({', '.join(f'{value:.3g}' for value in values)})"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.sequences", description=__doc__)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--methods", default="sparse_motion,pca,sfa", help="also cebra, or ours")
    parser.add_argument("--recordings", type=Path, help="holds sequences/ and video/")
    parser.add_argument("--cebra_python", default=sys.executable)
    parser.add_argument("--seconds", type=float, default=30, help="CEBRA's least training time")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/sequences"))
    options = parser.parse_args()
    if not options.recordings and any(
        n.startswith(("kitti", "walk", "bot")) for n in options.cases
    ):
        parser.error("real recordings need --recordings")
    for name in options.cases:
        for method in options.methods.split(","):
            found = [measure(options, name, method, seed) for seed in range(options.seeds)]
            row(name, method, *(f"{key} {_summary([f[key] for f in found])}" for key in found[0]))


if __name__ == "__main__":
    main()
