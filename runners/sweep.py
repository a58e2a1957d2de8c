import sys
from typing import Any

import kerasgroup
from kerasgroup.runners import common

FLAGS = common.Flags()
FLAGS.text("study", "weak (6,000 runs), unsupervised (9,000) or laptop. Other flags override it.")
FLAGS.names("data", f"With commas. {common.DATA_HELP}")
FLAGS.names("methods", f"With commas. {common.METHODS_HELP}")
FLAGS.names("k", "With commas: numbers or random (the default); or all.")
FLAGS.integer("seeds", "How many; 1 by default.")
FLAGS.integer("steps", "Updates for each run; the preset has a default.")
FLAGS.text("preset", "paper, reference or fast.")
FLAGS.names("metrics", "Names with commas; by default the paper's six scores.")
FLAGS.text("select", "loss (the default) or udr; for baselines also dci or downstream, by labels.")
FLAGS.text("out", "The sweep's folder; runs/sweep by default.")
FLAGS.switch("dry_run", "List the runs, and estimate their time.")
FLAGS.integer("workers", "Local processes; by default one a GPU, or else one a core.")
FLAGS.text("scheduler", "The address of a Dask scheduler, in place of local processes.")
FLAGS.text("shard", "i/n: make only every nth run, from number i (0 to n-1).")
FLAGS.text("backend", "tensorflow, jax or torch.")
FLAGS.reading()
FLAGS.repeated("set", "name=value for any other setting, or name=a,b,c to run each.")


def command(out: str = "runs/sweep", **given: Any) -> None:
    """Trains and scores many runs, and selects among them. The same command resumes."""
    if "k" in given:
        given["k"] = [common.literal(k) for k in given["k"]]
    failures: list[str] = []

    def note(line: str) -> None:
        failures.append(line)
        print(line, file=sys.stderr)

    rows = kerasgroup.workflows.sweep(out, show=print, on_failure=note, **given)
    if rows:
        print(f"{len(rows):,} runs are in {out}/results.csv. Next: kerasgroup report --sweep={out}")
    if failures:
        sys.exit(f"Error: {len(failures):,} runs failed. The same command tries them again.")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
