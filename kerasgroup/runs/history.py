"""The record of losses: `history.csv`, and TensorBoard's logs when it is installed."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kerasgroup import runs
from kerasgroup.errors import UsageError
from kerasgroup.utils import environment, files


def _rows(run: runs.Run) -> list[list[str]]:
    """The header and the rows, as text. A last line with no line break was cut short."""
    lines = run.history_file.read_text().split("\n")[:-1] if run.history_file.exists() else []
    rows = [line.split(",") for line in lines if line]
    try:
        np.array(rows[1:], float).reshape(len(rows[1:]), len(rows[0]) if rows else 0)
    except ValueError as error:
        raise UsageError(f"{run.history_file} is damaged ({error}). Move it away.") from error
    return rows


def read(run: runs.Run, last_step: float = math.inf) -> dict[str, list[float]]:
    """Each column by its title; nothing for a run without a history."""
    header, *rows = _rows(run) or [[]]
    kept = [row for row in rows if int(row[0]) <= last_step]
    return {title: [float(row[index]) for row in kept] for index, title in enumerate(header)}


class History:
    """Appends rows after `step`, dropping any that a crash left beyond the last checkpoint."""

    def __init__(self, run: runs.Run, columns: Sequence[str], step: int) -> None:
        self._path = run.history_file
        self._columns = columns
        kept = [row for row in _rows(run)[1:] if int(row[0]) <= step]
        self.earlier_seconds = float(kept[-1][-1]) if kept else 0.0
        with files.atomic(self._path) as path:
            lines = map(",".join, [["step", *columns, "seconds"], *kept])
            path.write_text("".join(f"{line}\n" for line in lines))
        self._board: Any = None
        if environment.is_installed("tensorboard"):
            from tensorboard.summary import Writer

            self._board = Writer(str(run.tensorboard))

    def append(self, step: int, losses: Mapping[str, float], seconds: float) -> None:
        values = ",".join(f"{losses[name]:.7g}" for name in self._columns)
        with self._path.open("a") as stream:
            stream.write(f"{step},{values},{self.earlier_seconds + seconds:.3f}\n")
        if self._board is not None:
            for name in self._columns:
                self._board.add_scalar(name, losses[name], step)

    def close(self) -> None:
        if self._board is not None:
            self._board.close()
