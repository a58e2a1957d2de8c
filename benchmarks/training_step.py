"""Times the `paper` step with its input pipeline, beside disent and a plain PyTorch loop."""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import kerasgroup

WARM_UP = 15
# Importing kerasgroup set this for TensorFlow; each contender starts from a plain environment.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "TF_ENABLE_ONEDNN_OPTS"}


def last_line(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout.splitlines()[-1]


def time_runner(data: str, steps: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        flags = [f"--data={data}", f"--out={out}", "--k=1", f"--steps={WARM_UP + steps}"]
        last_line(sys.executable, "-m", "kerasgroup", "train", *flags, f"--set=log_every={WARM_UP}")
        with Path(out, "history.csv").open() as stream:
            seconds = [float(row["seconds"]) for row in csv.DictReader(stream)]
    return 1000 * (seconds[-1] - seconds[0]) / steps


def time_fit(data: str, steps: int) -> tuple[float, float]:
    """Milliseconds a step in `model.fit`, and milliseconds spent waiting for a batch."""
    import keras

    pairs = kerasgroup.datasets.pairs(kerasgroup.datasets.load(data), k=1)
    model = kerasgroup.models.AdaGVAE()
    model.compile()
    times, waits = [], []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: times.append(time.perf_counter())
    )
    model.fit(pairs, steps_per_epoch=WARM_UP + steps, callbacks=[clock], verbose=0)
    stream = iter(pairs)
    for _ in range(20):
        asked = time.perf_counter()
        batch = next(stream)
        waits.append(time.perf_counter() - asked)
        model.train_function([batch])
    return 1000 * (times[-1] - times[WARM_UP - 1]) / steps, 1000 * statistics.mean(waits[1:])


def write_grid(data: str, path: Path) -> None:
    """The data as the peers read it: one array with an axis a factor, of up to 20,000 images."""
    source = kerasgroup.datasets.load(data)
    grid = source.require_grid("This benchmark")
    sizes = list(grid.sizes)
    while np.prod(sizes) > 20_000:
        sizes[int(np.argmax(sizes))] -= 1
    rows = grid.rows(np.moveaxis(np.indices(sizes), 0, -1))
    np.savez(path, grid=source.observations(rows.ravel()).reshape(*sizes, 64, 64, -1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="rooms", help="a grid of 64-pixel images")
    parser.add_argument("--peer_python", default=sys.executable, help="a Python that has disent")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--only_fit", action="store_true", help="time model.fit in this process")
    options = parser.parse_args()
    if options.only_fit:
        print(*time_fit(options.data, options.steps))
        return
    milliseconds = {}
    with tempfile.TemporaryDirectory() as folder:
        write_grid(options.data, grid := Path(folder, "grid.npz"))
        for peer in ("disent", "pytorch"):
            command = (options.peer_python, Path(__file__).with_name("peers.py"), peer, grid)
            milliseconds[peer] = float(last_line(*command, WARM_UP, options.steps))
    milliseconds["kerasgroup train"] = time_runner(options.data, options.steps)
    fit = last_line(sys.executable, __file__, "--only_fit", *sys.argv[1:])
    milliseconds["model.fit"], wait = map(float, fit.split())
    for name, value in milliseconds.items():
        print(f"{name:<18}{value:7.1f} ms a step {milliseconds['disent'] / value:6.2f}x disent")
    print(f"Waiting for input: {wait / milliseconds['model.fit']:.1%} of a step")


if __name__ == "__main__":
    main()
