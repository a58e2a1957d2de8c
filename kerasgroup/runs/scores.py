"""`scores.json`: results so far, each with the settings that produced it."""

import json
from pathlib import Path
from typing import Any

import filelock

from kerasgroup import runs
from kerasgroup.utils import files


def read(path: Path) -> dict[str, Any]:
    """`scores` and `settings`, each by metric. A file that holds anything else is an error."""
    if not path.exists():
        return {"format_version": runs.FORMAT_VERSION, "scores": {}, "settings": {}}
    return files.read_json(path, "scores", "settings")


def known(path: Path, settings: dict[str, Any]) -> list[str]:
    """The metrics that were saved with these very settings."""
    wanted = json.loads(files.to_json(settings))
    return [name for name, own in read(path)["settings"].items() if own == wanted]


def add(path: Path, name: str, result: dict[str, Any], settings: dict[str, Any]) -> None:
    """Adds or replaces one metric, keeping the others, even those of a parallel process."""
    with filelock.FileLock(path.with_name(f".{path.name}.lock")):
        content = read(path)
        content["scores"][name] = result
        content["settings"][name] = settings
        files.write_json(path, content)
