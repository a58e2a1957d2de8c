"""What each speed trick gains in the paper's step and in encoding.

A process with the trick and one without take short turns, so that a machine's changing speed
affects both alike. As a script this is one of them, and takes a turn for each line that it reads.
"""

import contextlib
import importlib
import itertools
import os
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator

import numpy as np

import kerasgroup
from kerasgroup.preprocessing import Preprocessing

_TURNS = 15
# Each trick's backend, and the function in `backend.cpu` that is switched off to go without it.
TRICKS = {
    "Micro-batches": ("tensorflow", "micro_batches.available"),
    "TensorFlow's transposed convolution": ("tensorflow", "convolutions.grow"),
    "JAX's convolution": ("jax", "convolutions.shrink"),
    "JAX's transposed convolution": ("jax", "convolutions.grow"),
    "The allocator, on JAX": ("jax", "allocator.keep_freed_memory"),
    "PyTorch's convolution": ("torch", "convolutions.shrink"),
    "PyTorch's transposed convolution": ("torch", "convolutions.grow"),
    "The allocator, on PyTorch": ("torch", "allocator.keep_freed_memory"),
}


@contextlib.contextmanager
def _contender(backend: str, trick: str) -> Iterator[Callable[[], np.ndarray]]:
    """Yields a function that has it take a turn, and returns the seconds of both jobs."""
    command = [sys.executable, __file__, trick]
    environment = os.environ | {"KERAS_BACKEND": backend, "TF_CPP_MIN_LOG_LEVEL": "3"}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True) as process:

        def turn() -> np.ndarray:
            assert process.stdout is not None
            print(file=process.stdin, flush=True)
            return np.array(process.stdout.readline().split(), float)

        turn()  # The first one compiles.
        yield turn


def with_and_without(_: object) -> None:
    from benchmarks.harness import header, row

    header("What each trick gains, as the median over turns", ["Trick", "A step", "Bulk encode"])
    for backend, tricks in itertools.groupby(TRICKS.items(), lambda item: item[1][0]):
        with _contender(backend, "") as with_all:
            for name, (_, trick) in tricks:
                with _contender(backend, trick) as without:
                    ratios = [without() / with_all() for _ in range(_TURNS)]
                row(name, *(f"{gain:.0%}" for gain in np.median(ratios, axis=0) - 1))


def _take_turns(trick: str) -> None:
    from kerasgroup.backend.cpu import allocator, micro_batches

    if trick:
        module, name = trick.split(".")
        off = 1 if name == "available" else None
        setattr(importlib.import_module(f"kerasgroup.backend.cpu.{module}"), name, lambda *_: off)
    allocator.keep_freed_memory()
    scaling = Preprocessing((64, 64, 3))
    micro_batches.fill_the_cores(scaling)
    model = kerasgroup.models.AdaGVAE(preprocessing=scaling)
    model.compile()
    model.build_optimizers()
    images = np.random.default_rng(0).integers(256, size=(1024, *scaling.shape), dtype=np.uint8)
    batch = {"first": images[:64], "second": images[64:128]}
    for _ in sys.stdin:
        step = min(timeit.repeat(lambda: model.train_on_batch(batch), number=1, repeat=3))
        print(step, timeit.timeit(lambda: model.encode(images), number=1), flush=True)


if __name__ == "__main__":
    _take_turns(sys.argv[1])
