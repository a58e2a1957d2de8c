"""What each speed trick saves of the paper's step and of encoding, in a process without it.

As a script, it times one: tricks.py GRID.npz STEPS TRICK|none
"""

import collections
import importlib
import json
import sys
import tempfile
import timeit
from typing import Any

import numpy as np

import kerasgroup

# Each trick's backend, and the function in `backend.cpu` that is switched off to go without it.
TRICKS = {
    "Micro-batches": ("tensorflow", "micro_batches.available"),
    "One thread an operation": ("tensorflow", "micro_batches.fill_the_cores"),
    "TensorFlow's transposed convolution": ("tensorflow", "convolutions.grow"),
    "JAX's convolution": ("jax", "convolutions.shrink"),
    "JAX's transposed convolution": ("jax", "convolutions.grow"),
    "The allocator, on JAX": ("jax", "allocator.keep_freed_memory"),
    "PyTorch's convolution": ("torch", "convolutions.shrink"),
    "PyTorch's transposed convolution": ("torch", "convolutions.grow"),
    "The allocator, on PyTorch": ("torch", "allocator.keep_freed_memory"),
}


def with_and_without(bench: Any) -> None:
    """Each time is the least of several turns, since a busy machine only ever adds to it."""
    from benchmarks.harness import header, row

    grid = bench.grid("64 px colour")
    cases = sorted({*TRICKS.values(), *((backend, "none") for backend, _ in TRICKS.values())})
    turns = collections.defaultdict(list)
    for backend, trick in cases * bench.options.rounds:
        arguments = (grid, bench.options.steps, trick)
        found = bench.script(sys.executable, "tricks.py", *arguments, KERAS_BACKEND=backend)
        turns[backend, trick].append((found["step"], found["encode"]))
    header("What each trick gains", ["Trick", "A step", "Bulk encode"])
    for name, (backend, trick) in TRICKS.items():
        gains = np.min(turns[backend, trick], axis=0) / np.min(turns[backend, "none"], axis=0) - 1
        row(name, *(f"{gain:.0%}" for gain in gains))


def _time(grid: str, steps: int, trick: str) -> dict[str, float]:
    from kerasgroup.backend.cpu import allocator
    from kerasgroup.runs import Run, history
    from kerasgroup.training.session import Session, Trainer

    if trick != "none":
        module, name = trick.split(".")
        off = 1 if name == "available" else None
        setattr(importlib.import_module(f"kerasgroup.backend.cpu.{module}"), name, lambda *_: off)
    allocator.keep_freed_memory()
    with tempfile.TemporaryDirectory() as folder:
        given = {"steps": steps + 10, "log_every": 5}
        session = Session(
            Run(folder), kerasgroup.datasets.load(grid), "ada_gvae", None, given, True
        )
        with Trainer().completed([session]) as (model,):
            stretches = np.diff(history.read(session.run)["seconds"][1:])
    images = session.source.observations(np.arange(2400))
    encode = min(timeit.repeat(lambda: model.encode(images), number=1, repeat=5))
    return {"step": float(np.median(stretches)) / 5, "encode": encode}


if __name__ == "__main__":
    print(json.dumps(_time(sys.argv[1], int(sys.argv[2]), sys.argv[3])))
