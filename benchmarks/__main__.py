"""Times each feature through each interface, and prints Markdown tables. Use an idle machine."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import commands, large_files, long_runs, networks, signals, tricks
from benchmarks.harness import Bench

USUAL = {
    "step": networks.paper_step,
    "inputs": networks.other_inputs,
    "commands": commands.whole_commands,
    "prepare": commands.preparation,
    "sweep": commands.short_runs,
}
ON_REQUEST = {
    "large_files": large_files.published_sizes,
    "tables": signals.long_tables,
    "hour": signals.an_hour,
    "walkers": signals.walkers,
    "labels": signals.kitti_labels,
    "tricks": tricks.with_and_without,
    "walks": long_runs.random_walks,
    "paper_runs": long_runs.paper_runs,
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "parts", nargs="*", help=f"by default {', '.join(USUAL)}; or {', '.join(ON_REQUEST)}"
)
parser.add_argument("--peer_python", default=sys.executable, help="a Python with disent")
parser.add_argument("--rounds", type=int, default=3, help="turns of each contender in `step`")
parser.add_argument("--steps", type=int, default=50, help="timed steps; use 2000 on a GPU")
parser.add_argument("--recordings", type=Path, help="for `walkers` and `labels`: real recordings")
options = parser.parse_args()
if unknown := set(options.parts) - set(USUAL | ON_REQUEST):
    parser.error(f"unknown part {unknown.pop()}")
if {"walkers", "labels"} & set(options.parts) and not options.recordings:
    parser.error("walkers and labels need --recordings")
for part in options.parts or USUAL:
    with tempfile.TemporaryDirectory() as folder:
        (USUAL | ON_REQUEST)[part](Bench(Path(folder), options))
