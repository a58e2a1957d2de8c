"""From a recording to signals: long tables, an hour of video, ONNX, events and labels."""

import csv
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import kerasgroup
from benchmarks.harness import Bench, header, row
from kerasgroup.datasets.synthetic import glide

_CHANNELS = 12
_SEEDS = 3
_LABELLED = 50
_DRAWS = 10
_NUMPY = "import numpy, sys; numpy.loadtxt(sys.argv[1], delimiter=',', skiprows=1)"


def _write_log(path: Path, count: int, is_european: bool) -> Path:
    values = np.random.default_rng(0).normal(size=(count, _CHANNELS)).cumsum(axis=0)
    times = np.datetime64("2024-01-01") + np.arange(count).astype("m8[s]")
    with path.open("w") as stream:
        print("time", *(f"c{i}" for i in range(_CHANNELS)), sep=",;"[is_european], file=stream)
        for index, vector in enumerate(values.tolist()):
            line = ",".join(map("{:.4f}".format, vector))
            if is_european:
                line = line.replace(",", ";").replace(".", ",")
                print(f"{times[index].item():%d.%m.%Y %H:%M:%S};{line}", file=stream)
            else:
                print(f"{index / 100},{line}", file=stream)
    return path


def long_tables(bench: Bench) -> None:
    header(f"Reading a table of {_CHANNELS} channels", ["Table", "Seconds", "Peak GB", "loadtxt"])
    for is_european in (False, True):
        for count in (100_000, 1_000_000, 2_000_000):
            path = _write_log(bench.folder / "log.csv", count, is_european)
            done = bench.command("prepare", data=path)
            peer = "" if is_european else bench.run(sys.executable, "-c", _NUMPY, path).seconds
            kind = "dates and decimal commas" if is_european else "plain"
            row(f"{count:,} rows, {kind}", done.seconds, done.peak_gigabytes, peer)


def _write_video(path: Path, frames: int) -> Path:
    """A minute of `glide` at 640x384, over and over."""
    import av

    minute = path.with_name("minute.mp4")
    with av.open(str(minute), "w") as container:
        stream = container.add_stream("libx264", 30, width=640, height=384)
        for picture in glide.Glide(1800).observations(np.arange(1800)):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            container.mux(stream.encode(frame.reformat(640, 384, "yuv420p")))
        container.mux(stream.encode())
    with av.open(str(path), "w") as container:
        copy = None
        for start in range(0, frames // 30, 60):
            with av.open(str(minute)) as original:
                copy = copy or container.add_stream_from_template(original.streams.video[0])
                for packet in original.demux():
                    if packet.dts is not None and packet.pts is not None and packet.time_base:
                        shift = int(start / packet.time_base)
                        packet.pts += shift
                        packet.dts += shift
                        packet.stream = copy
                        container.mux(packet)
    return path


def _milliseconds(encode: Callable[[np.ndarray], object], frames: np.ndarray, size: int) -> float:
    encode(frames[:size])
    started = time.perf_counter()
    for start in range(0, len(frames), size):
        encode(frames[start : start + size])
    return 1000 * (time.perf_counter() - started) / len(frames)


def _raw_frames(path: Path) -> np.ndarray:
    import av

    with av.open(str(path)) as container:
        return np.stack([each.to_ndarray(format="rgb24") for each in container.decode(video=0)])


def an_hour(bench: Bench) -> None:
    import onnxruntime

    hour = _write_video(bench.folder / "hour.mp4", 108_000)
    minute = hour.with_name("minute.mp4")
    run = bench.folder / "run"
    bench.command("train", data=minute, out=run)
    header("`signals` on 640x384 at 30 a second", ["Video", "Seconds", "Peak GB", "Page, MB"])
    for video in (minute, hour):
        done = bench.command("signals", run=run, data=video, out=(out := bench.fresh()))
        row(
            video.stem,
            done.seconds,
            done.peak_gigabytes,
            (out / "signals.html").stat().st_size / 1e6,
        )
    bench.command("export", run=run, format="onnx")
    session = onnxruntime.InferenceSession(run / "model.onnx")
    frames = _raw_frames(minute)[:640]
    header("Milliseconds for a whole frame", ["Way", "One at a time", "32 at a time"])
    for name, encode in {
        "ONNX Runtime": lambda batch: session.run(None, {"images": batch}),
        "model.encode": kerasgroup.workflows.load_model(run).encode,
    }.items():
        row(name, *(_milliseconds(encode, frames, size) for size in (1, 32)))


def _table(path: Path) -> list[dict[str, str]]:
    with path.open() as stream:
        return list(csv.DictReader(stream))


def walkers(bench: Bench) -> None:
    """The reference says whether someone is present, by subtracting the empty room."""
    import onnxruntime
    from scipy import ndimage

    video = bench.options.recordings / "sequences" / "walkers.mp4"
    reference = _table(video.with_name("walkers_reference.csv"))
    present = ndimage.binary_closing([each["present"] == "1" for each in reference], np.ones(3))
    edges = (np.flatnonzero(np.diff(present)) + 1) / 10
    titles = ["Seed", "Entries: worst, s", "Exits: worst, s", "In the empty room", "Rows"]
    titles += ["Rows in the empty room", "Their farthest, s", "ONNX error"]

    def are_in_empty_room(spans: np.ndarray) -> np.ndarray:
        return np.array([not present[a : b + 1].any() for a, b in np.rint(10 * spans).astype(int)])

    header(f"{len(edges) // 2} people on walkers", titles)
    for seed in range(_SEEDS):
        bench.command("train", data=video, out=(run := bench.fresh()), seed=seed)
        bench.command("signals", run=run, out=(out := bench.fresh()))
        spans = np.array([(e["start"], e["end"]) for e in _table(out / "events.csv")], float)
        page = (out / "signals.html").read_text()
        shown = np.array(re.findall(r'data-row="(\d+)" data-end="(\d+)"', page), float) / 10
        worst = [np.abs(shown[:, side, None] - edges[side::2]).min(axis=0).max() for side in (0, 1)]
        stray = spans[are_in_empty_room(spans)]
        farthest = np.abs(stray.reshape(-1, 1) - edges).min(axis=1).max(initial=0)
        session = onnxruntime.InferenceSession(kerasgroup.workflows.export(run, format="onnx"))
        served = [session.run(None, {"images": frame[None]})[0][0] for frame in _raw_frames(video)]
        codes = kerasgroup.workflows.encode(run)
        error = (np.abs(served - codes) / codes.std(axis=0).clip(min=1e-9)).max()
        row(
            seed,
            *worst,
            are_in_empty_room(shown).sum(),
            len(spans),
            len(stray),
            farthest,
            float(error),
        )


def kitti_labels(bench: Bench) -> None:
    """R² on all frames that had no label, and as `evaluate` states it from the labels alone."""
    from kerasgroup.evaluation import labelled, targets
    from kerasgroup.metrics import readout
    from kerasgroup.runs import Run

    data = bench.options.recordings / "sequences" / "kitti_masks.npz"
    bench.command("train", data=data, out=(run := bench.fresh()))
    own = targets.from_run(Run(run), None).representation
    every = np.arange(len(own.source))
    factors = own.source.factor_values(every).astype(float)
    codes = own.codes(every)
    codes = codes[:, codes.var(axis=0) > 0.01]
    contenders = {"sparse_motion": codes}
    contenders |= {f"PCA, {n}": labelled.principal_components(own, n) for n in (codes.shape[1], 10)}
    header(f"{_LABELLED} labels on KITTI Masks", ["Codes", "Mean R²", "Lowest draw", "As stated"])
    for name, features in contenders.items():
        scores = np.zeros((2, _DRAWS, factors.shape[1]))
        for draw, column in np.ndindex(scores.shape[1:]):
            rows = np.sort(np.random.default_rng(draw).choice(every, _LABELLED, replace=False))
            truth = factors[:, [column]]
            found = readout.fit(features, rows, truth[rows])
            errors = np.delete(found.predicted - truth, rows), found.held_out - truth[rows]
            variances = truth.var(), truth[rows].var()
            scores[:, draw, column] = 1 - np.array([np.mean(e**2) for e in errors]) / variances
        row(
            name,
            float(scores[0].mean()),
            float(scores[0].mean(axis=1).min()),
            float(scores[1].mean()),
        )
