"""`config.json`: what a run was started with, and the check that a restart agrees with it."""

import importlib
import json
from typing import Any

import kerasgroup
from kerasgroup import runs
from kerasgroup.datasets import Source, loading
from kerasgroup.errors import UsageError
from kerasgroup.models import registry, source_digest
from kerasgroup.utils import files

# These leave the weights of any given step as they are. Data is compared by content instead.
MAY_CHANGE = (
    "data",
    "steps",
    "checkpoint_every",
    "log_every",
    "steps_per_execution",
    "data_on_device",
)
# What runs that were stored without these settings used.
_BEFORE_THEY_EXISTED = {"precision": "float32", "relative_changes": False, "init_from": None}


def inherited(run: runs.Run, method: str) -> dict[str, Any]:
    """Settings that an existing run keeps, although a new one would get others."""
    stored = run.config()["settings"] if run.config_file.exists() else {}
    if (
        stored.get("method") == method
        and "relative_changes" in stored
        and "ignore_noise" not in stored
    ):
        return {"relative_changes": stored["relative_changes"], "ignore_noise": False}
    return {}


def _method_digest(method: str) -> str | None:
    return source_digest.digest(registry.method_class(method)) if ":" in method else None


def check_same_code(run: runs.Run, method: str) -> None:
    """A run that has saved nothing may go on with any code, as after mending a crash."""
    if not (run.model_file.exists() or any(run.checkpoints.glob("step_*"))):
        return
    config = run.config()
    stored = config.get("method_digest") if config["settings"]["method"] == method else None
    if stored and stored != _method_digest(method):
        raise UsageError(
            f"The code of {method} has changed since it trained {run.path}. Undo the change, give "
            "the class another name, or choose another --out."
        )


def check_unchanged(run: runs.Run, settings: dict[str, Any], source: Source) -> None:
    if not run.config_file.exists():
        return
    check_same_code(run, settings["method"])
    config = run.config()
    stored = _BEFORE_THEY_EXISTED | config["settings"]
    given = json.loads(files.to_json(settings))
    differences = [
        f"{name} was {stored[name]!r}, now {value!r}"
        for name, value in given.items()
        if name not in MAY_CHANGE and stored.get(name, value) != value
    ]
    if config.get("is_from_fit"):
        raise UsageError(f"{run.path} holds a model from `fit`. Go on from it with --init_from.")
    if config["data_fingerprint"] != source.fingerprint:
        differences.append(f"the data's content differs (was {stored['data']}, now {source.name})")
        if "proportions" not in config:
            differences[-1] += ", or the version that started the run misread it"
    if differences:
        raise UsageError(
            f"{run.path} holds a run with other settings: {'; '.join(differences)}. "
            "Repeat its settings to go on, or choose another --out."
        )


def write(
    run: runs.Run, settings: dict[str, Any], source: Source, step: int, **further: bool
) -> None:
    """Records the settings, and from which step each target length applied."""
    schedule: list[dict[str, Any]] = run.config()["schedule"] if run.config_file.exists() else []
    if not schedule or schedule[-1]["steps"] != settings["steps"]:
        schedule.append({"from_step": step, "steps": settings["steps"]})
    versions = {"kerasgroup": kerasgroup.__version__} | {
        name: importlib.import_module(name).__version__
        for name in ("keras", "numpy", settings["backend"])
    }
    is_vector = source.preprocessing.kind == "vector"
    is_trimmed = source.excerpt.start or source.excerpt.end
    config = {
        "format_version": runs.FORMAT_VERSION,
        "settings": settings,
        "data_fingerprint": source.fingerprint,
        "video_bytes": loading.video_bytes(source.name) if is_trimmed else None,
        "is_published_data": source.is_published,
        "data_notes": list(source.notes),
        "proportions": None if is_vector else source.preprocessing.padded_to,
        "method_digest": _method_digest(settings["method"]),
        "schedule": schedule,
        "versions": versions,
    }
    files.write_json(run.config_file, config | further)
