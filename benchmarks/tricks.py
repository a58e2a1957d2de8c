"""What each speed trick saves of the paper's step: a process with it, and one without.

As a script, it times one: tricks.py GRID.npz STEPS TRICK|none
"""

import importlib
import json
import sys
import tempfile
from typing import Any

import numpy as np

import kerasgroup

# Each trick's backend, and the function in `backend.cpu` that is switched off to go without it.
TRICKS = {
    "Micro-batches": ("tensorflow", "micro_batches.available"),
    "One thread an operation": ("tensorflow", "micro_batches.fill_the_cores"),
    "TensorFlow's transposed convolution": ("tensorflow", "kernels.grow"),
    "TensorFlow's cross-entropy": ("tensorflow", "kernels.cross_entropies"),
    "JAX's convolution": ("jax", "kernels.shrink"),
    "JAX's transposed convolution": ("jax", "kernels.grow"),
    "The allocator, on JAX": ("jax", "allocator.keep_freed_memory"),
    "PyTorch's convolution": ("torch", "kernels.shrink"),
    "PyTorch's transposed convolution": ("torch", "kernels.grow"),
    "PyTorch's cross-entropy": ("torch", "kernels.cross_entropies"),
    "The allocator, on PyTorch": ("torch", "allocator.keep_freed_memory"),
}


def with_and_without(bench: Any) -> None:
    """Each time is the least of several turns, since a busy machine only ever adds to it."""
    from benchmarks.harness import header, row

    grid = bench.grid("64 px colour")
    cases = sorted({*TRICKS.values(), *((backend, "none") for backend, _ in TRICKS.values())})
    least = dict.fromkeys(cases, np.inf)
    for backend, trick in cases * bench.options.rounds:
        arguments = (grid, bench.options.steps, trick)
        found = bench.script(sys.executable, "tricks.py", *arguments, KERAS_BACKEND=backend)
        least[backend, trick] = min(least[backend, trick], found["step"])
    header("Speed tricks, in ms a step", ["Trick", "With", "Without", "Gain"])
    for name, (backend, trick) in TRICKS.items():
        times = least[backend, "none"], least[backend, trick]
        row(name, *times, f"{times[1] / times[0] - 1:.0%}")


def _time(grid: str, steps: int, trick: str) -> float:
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
        with Trainer().completed([session]):
            return 1000 * float(np.median(np.diff(history.read(session.run)["seconds"][1:]))) / 5


if __name__ == "__main__":
    print(json.dumps({"step": _time(sys.argv[1], int(sys.argv[2]), sys.argv[3])}))
