"""`scores.json`: results so far, each with the settings that produced it."""

from pathlib import Path
from typing import Any

import filelock

from kerasgroup import files, runs


def check_writable(path: Path) -> None:
    """Fails before any work if the file exists and holds something other than scores."""
    if path.exists():
        files.read_json(path, "scores", "settings")
    path.parent.mkdir(parents=True, exist_ok=True)


def add(path: Path, name: str, result: dict[str, Any], settings: dict[str, Any]) -> None:
    """Adds or replaces one metric, keeping the others, even those of a parallel process."""
    with filelock.FileLock(path.with_name(f".{path.name}.lock")):
        content: dict[str, Any] = {
            "format_version": runs.FORMAT_VERSION,
            "scores": {},
            "settings": {},
        }
        if path.exists():
            content = files.read_json(path, "scores", "settings")
        content["scores"][name], content["settings"][name] = result, settings
        files.write_json(path, content)
