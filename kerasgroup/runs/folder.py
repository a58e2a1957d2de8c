"""The run folder: where each thing lives, and who may write there."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from kerasgroup.datasets import Source
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.utils import files

# Version 2 holds the variables of a checkpoint by name.
FORMAT_VERSION = 2
# TensorFlow Serving ignores this folder of a SavedModel, apart from its own warm-up file.
EXPORT_INFO = Path("assets.extra", "kerasgroup.json")


def versions(folder: Path) -> list[Path]:
    """The numbered SavedModels in a folder of TensorFlow Serving's layout, oldest first."""
    numbered = (path for path in folder.glob("*") if path.name.isdecimal())
    return sorted(numbered, key=lambda path: int(path.name))


class Run:
    """The paths of one run. Making this object touches nothing."""

    def __init__(self, path: files.PathLike) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.json"
        self.history_file = self.path / "history.csv"
        self.model_file = self.path / "model.keras"
        self.scores_file = self.path / "scores.json"
        self.verdict_file = self.path / "verdict.json"
        self.report_file = self.path / "report.html"
        self.figures = self.path / "figures"
        self.reconstructions = self.path / "reconstructions.png"
        self.traversals = self.path / "traversals.png"
        self.checkpoints = self.path / "checkpoints"
        self.saved_models = self.path / "saved_model"
        self.onnx_file = self.path / "model.onnx"
        self.initial_file = self.path / "initial.keras"
        self.tensorboard = self.path / "tensorboard"

    def __fspath__(self) -> str:
        return str(self.path)

    def config(self) -> dict[str, Any]:
        if not self.config_file.is_file():
            raise UsageError(f"{self.path} is not a run folder: it has no config.json.")
        keys = ("settings", "data_fingerprint", "schedule")
        return files.read_versioned(self.config_file, FORMAT_VERSION, *keys)

    def finished_config(self) -> dict[str, Any]:
        """The config of a run that has a model."""
        config = self.config()
        if not self.model_file.is_file():
            raise UsageError(
                f"{self.path} has not finished training. Repeat its train command to go on."
            )
        return config

    def preprocessing(self) -> Preprocessing:
        """That of the finished model, read without Keras."""
        self.finished_config()
        return Preprocessing.of_model_file(self.model_file)

    def as_trained(self, source: Source) -> Source:
        """The source; or if that is what this run was started on, an earlier reading of it."""
        own = self.config()["data_fingerprint"] if self.config_file.exists() else None
        if own in (None, source.fingerprint):
            return source
        return next((each for each in source.earlier_readings() if each.fingerprint == own), source)

    def verdict(self) -> dict[str, Any] | None:
        """What the check on held-out frames found, if this is a checked run on a sequence."""
        if not self.verdict_file.is_file():
            return None
        return files.read_json(self.verdict_file, "verdict", "reason", "next_step", "measures")

    def write_verdict(self, verdict: dict[str, Any]) -> None:
        files.write_json(self.verdict_file, {"format_version": FORMAT_VERSION, **verdict})

    def saved_model_at(self, step: int) -> Path | None:
        """The newest export, if it holds the weights of that step."""
        for newest in versions(self.saved_models)[-1:]:
            info = newest / EXPORT_INFO
            if info.is_file() and files.read_json(info, "step")["step"] == step:
                return newest
        return None

    @property
    def results(self) -> list[Path]:
        """What describes one model, or is made from it."""
        pictures = [self.report_file, self.figures, self.reconstructions, self.traversals]
        return [self.scores_file, self.verdict_file, self.onnx_file, *pictures]

    def set_results_aside(self, step: int) -> None:
        """Moves what describes the model of `step` out of the way of its successor."""
        for result in self.results:
            if result.exists():
                folder = self.path / "earlier" / f"step_{step}"
                folder.mkdir(parents=True, exist_ok=True)
                result.replace(folder / result.name)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the folder for training. The system frees the lock however the process ends."""
        if self.config_file.exists():
            self.config()
        elif self.path.exists():
            taken = not self.path.is_dir() or any(
                not entry.name.startswith(".") for entry in self.path.iterdir()
            )
            if taken:
                raise UsageError(f"{self.path} exists and is not a run. Choose another --out.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UsageError(f"Another process is training in {self.path}.") from None
        with lock:
            for folder in (self.path, self.checkpoints, self.saved_models):
                files.remove_partial(folder)
            yield
