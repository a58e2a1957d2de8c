"""Times our Python interfaces on the backend in KERAS_BACKEND: probe.py GRID.npz WARM_UP STEPS"""

import json
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np

import kerasgroup

ENCODED_VALUES = 4800 * 64 * 64 * 3


def milliseconds(function: Any, repeats: int) -> float:
    function()
    return 1000 * float(np.median(timeit.repeat(function, number=1, repeat=repeats)))


def serving(model: Any, observations: np.ndarray) -> dict[str, float]:
    from kerasgroup.evaluation import SavedModelEncoder
    from kerasgroup.export import export

    with tempfile.TemporaryDirectory() as folder:
        model.save(saved := Path(folder, "model.keras"))
        serve = SavedModelEncoder(export(saved, Path(folder, "served")))
    return {
        "one": milliseconds(lambda: serve(observations[:1]), 100),
        "batch": milliseconds(lambda: serve(observations[:256]), 10),
    }


def main(path: str, warm_up: int, steps: int) -> dict[str, float]:
    import keras

    from kerasgroup import backend
    from kerasgroup.backend.cpu import allocator

    # As a user would, through the MALLOC_* variables that the docs give.
    allocator.keep_freed_memory()

    source, times = kerasgroup.datasets.load(path), []
    model, a_call = kerasgroup.models.AdaGVAE(), 50 if backend.active.has_accelerator() else 1
    model.compile(steps_per_execution=a_call)

    def note_time(_: int, logs: Any) -> None:
        times.append((float(logs["loss"]), time.perf_counter())[1])

    pairs = backend.active.stream(kerasgroup.datasets.batches(source, k=1))
    clock = keras.callbacks.LambdaCallback(on_train_batch_end=note_time)
    model.fit(pairs, steps_per_epoch=warm_up * a_call + steps, callbacks=[clock], verbose=0)
    rows = np.arange(min(len(source), ENCODED_VALUES // source.preprocessing.size))
    observations = source.observations(rows)
    measured = {
        "step": 1000 * float(np.median(np.diff(times[warm_up:]))) / a_call,
        "encode": 1000 * len(rows) / milliseconds(lambda: model.encode(observations), 3),
    }
    return measured | (
        serving(model, observations) if keras.backend.backend() == "tensorflow" else {}
    )


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], *map(int, sys.argv[2:]))))
