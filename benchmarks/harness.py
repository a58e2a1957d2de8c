"""Made-up inputs, timed processes, and tables."""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kerasgroup.runs import Run, history

WARM_UP = 10
# Each shape with the sizes of its grid.
INPUTS = {
    "64 px colour": ((64, 64, 3), (4, 24, 50)),
    "64 px colour, ten times the rows": ((64, 64, 3), (40, 24, 50)),
    "32 px grey": ((32, 32, 1), (4, 24, 50)),
    "128 px colour": ((128, 128, 3), (4, 12, 25)),
    "100-feature vectors": ((100,), (40, 24, 50)),
}
# A process's peak memory starts from its parent's, so the parent must be small.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(status, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Finished(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_gigabytes: float
    printed: str


@dataclasses.dataclass
class Bench:
    folder: Path
    options: argparse.Namespace

    def run(self, *command: object, fails: bool = False, **variables: str) -> Finished:
        """A process with a plain environment, and caches of its own."""
        environment = {k: v for k, v in os.environ.items() if k != "TF_ENABLE_ONEDNN_OPTS"}
        environment |= {
            name: str(self.folder / name) for name in ("KERASGROUP_CACHE", "TFDS_DATA_DIR")
        }
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        done = subprocess.run(launcher, env=environment | variables, capture_output=True, text=True)
        printed, _, last = done.stdout.rstrip().rpartition("\n")
        status, seconds, busy, kilobytes = map(float, last.split())
        if bool(status) != fails:
            sys.exit(done.stderr)
        return Finished(seconds, busy, kilobytes / 1e6, printed)

    def command(self, name: str, **flags: object) -> Finished:
        written = (f"--{flag}={value}" for flag, value in flags.items())
        return self.run(sys.executable, "-m", "kerasgroup", name, *written)

    def script(
        self, python: str, name: str, *arguments: object, **variables: Any
    ) -> dict[str, Any]:
        """What one of this folder's scripts reports, as JSON on its last line."""
        finished = self.run(python, Path(__file__).with_name(name), *arguments, **variables)
        return json.loads(finished.printed.splitlines()[-1])

    def fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def grid(self, name: str) -> Path:
        """A labelled `.npz` of noise: the time of a step doesn't depend on the content."""
        shape, sizes = INPUTS[name]
        factors = np.indices(sizes).reshape(len(sizes), -1).T
        values = np.random.default_rng(0).integers(256, size=(len(factors), *shape), dtype=np.uint8)
        np.savez(path := self.fresh() / "grid.npz", images=values, factors=factors)
        return path

    def train_step(self, data: object, steps: int, **flags: object) -> float:
        """Milliseconds in `kerasgroup train`: the median over ten stretches, after the first."""
        every, out = max(steps // 10, 1), self.fresh()
        written = [
            f"--set={name}={value}" for name, value in (flags | {"log_every": every}).items()
        ]
        common = [f"--data={data}", f"--out={out}", "--k=1", f"--steps={12 * every}"]
        self.run(sys.executable, "-m", "kerasgroup", "train", *common, *written)
        seconds = history.read(Run(out))["seconds"]
        return 1000 * float(np.median(np.diff(seconds[1:]))) / every


def row(*cells: object) -> None:
    shown = (f"{cell:,.3g}" if isinstance(cell, float) and cell < 1000 else cell for cell in cells)
    print(
        "|",
        " | ".join(f"{c:,.0f}" if isinstance(c, float) else str(c) for c in shown),
        "|",
        flush=True,
    )


def header(title: str, columns: Iterable[str]) -> None:
    print(f"\n## {title}\n")
    row(*(names := list(columns)))
    row(*["---"] * len(names))
