"""`scores.json`: results so far, each with the settings that produced it."""

import json
from pathlib import Path
from typing import Any

import filelock

from kerasgroup import files, runs


def check_writable(path: Path) -> None:
    """Fails before any work if the file exists and holds something other than scores."""
    if path.exists():
        files.read_json(path, "scores", "settings")
    path.parent.mkdir(parents=True, exist_ok=True)


def known(path: Path, settings: dict[str, Any]) -> list[str]:
    """The metrics that were saved with these very settings."""
    saved = files.read_json(path, "settings")["settings"] if path.exists() else {}
    wanted = json.loads(files.to_json(settings))
    return [name for name, own in saved.items() if own == wanted]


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
