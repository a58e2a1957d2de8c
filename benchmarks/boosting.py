"""Times DCI and the tasks built on boosted trees, with our booster and with scikit-learn's.

Both get every core. Processor seconds give the ratio core for core.
"""

import argparse
import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import kerasgroup


def compare(name: str, score: Callable[..., dict[str, Any]]) -> None:
    measured = {}
    for booster in ("fast", "sklearn"):
        wall, processor = time.perf_counter(), time.process_time()
        value = score(booster=booster)["score"]
        measured[booster] = (time.perf_counter() - wall, time.process_time() - processor, value)
    fast, slow = measured.values()
    print(
        f"{name:<16} {fast[0]:6.2f} s against {slow[0]:6.1f} s: {slow[0] / fast[0]:5.1f}x, "
        f"core for core {slow[1] / fast[1]:5.1f}x; scores {fast[2]:.4f} and {slow[2]:.4f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--codes", help="for DCI, an .npz with train_ and test_ codes and factors")
    options = parser.parse_args()

    # The cost grows with the number of classes, so a small grid and one repeat keep
    # scikit-learn's share of the run to minutes. The sample sizes are the paper's.
    rng = np.random.default_rng(0)
    factors = np.indices((3, 4, 4, 5, 5, 6)).reshape(6, -1).T
    mixing = np.eye(6, 10) + rng.normal(0, 0.2, (6, 10))
    codes = factors @ mixing + rng.normal(0, 0.3, (len(factors), 10))
    settings = {"shift_repeats": 1, "downstream_classifiers": "boosted_trees"}

    def on_grid(name: str, booster: str) -> dict[str, Any]:
        return kerasgroup.evaluate(codes, factors, name, booster=booster, **settings)[name]

    kerasgroup.metrics.dci(codes[::99], factors[::99])  # Compiles the kernel, or loads it.
    if options.codes:
        arrays = np.load(options.codes)
        split = [arrays[f"{p}_{kind}"] for p in ("train", "test") for kind in ("codes", "factors")]
        compare("dci", functools.partial(kerasgroup.metrics.dci, *split))
    else:
        compare("dci", functools.partial(on_grid, "dci"))
    for name in ("downstream", "fairness", "covariate_shift"):
        compare(name, functools.partial(on_grid, name))


if __name__ == "__main__":
    main()
