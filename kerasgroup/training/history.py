"""The record of losses: `history.csv`, and TensorBoard's logs when it is installed."""

from collections.abc import Mapping, Sequence
from typing import Any

from kerasgroup import environment, files, runs
from kerasgroup.errors import UsageError


class History:
    """Appends rows after `step`, dropping any that a crash left beyond the last checkpoint."""

    def __init__(self, run: runs.Run, columns: Sequence[str], step: int) -> None:
        self._path, self._columns = run.history_file, columns
        # A last line with no line break was cut short.
        lines = self._path.read_text().split("\n")[1:-1] if self._path.exists() else []
        try:
            kept = [line for line in lines if line and int(line.split(",")[0]) <= step]
            self.earlier_seconds = float(kept[-1].split(",")[-1]) if kept else 0.0
        except ValueError as error:
            raise UsageError(f"{self._path} is damaged ({error}). Move it away.") from error
        with files.atomic(self._path) as path:
            path.write_text("\n".join([",".join(["step", *columns, "seconds"]), *kept, ""]))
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
