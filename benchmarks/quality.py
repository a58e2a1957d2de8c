"""Trains a method with its defaults over several seeds, and prints its scores as a table."""

import argparse
from pathlib import Path

import numpy as np

import kerasgroup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--method", default="sparse_contrastive")
    parser.add_argument("--sampler", default="reference")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/quality"))
    options = parser.parse_args()
    workflows = kerasgroup.workflows

    print("| Data | Seed | DCI | MIG | Informativeness | Active codes |")
    for data in options.data:
        name, rows = Path(data).stem, []
        for seed in range(options.seeds):
            out = options.out / f"{options.method}-{options.sampler}-{name}-{seed}"
            run = workflows.train(
                data, out, method=options.method, preset="fast", sampler=options.sampler, seed=seed
            )
            scores = workflows.evaluate(run, metrics=["dci", "mig"])
            dci, mig = scores["dci"], scores["mig"]
            active = np.any(mig["mutual_information"], axis=1).sum()
            rows.append([dci["score"], mig["score"], dci["informativeness"]])
            print(f"| {name} | {seed} | {cells(rows[-1])} | {active} |", flush=True)
        print(f"| {name} | median | {cells(np.median(rows, axis=0).tolist())} | |", flush=True)


def cells(values: list[float]) -> str:
    return " | ".join(f"{value:.3f}" for value in values)


if __name__ == "__main__":
    main()
