"""Process-wide choices that must be made before Keras or TensorFlow is imported."""

import importlib.util
import json
import os
import sys
from pathlib import Path

from kerasgroup.errors import UsageError, check_choice

BACKENDS = ("tensorflow", "jax", "torch")
_is_claimed = False


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def usable_cores() -> int:
    """The cores that this process may run on, which in a container can be fewer than exist."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(limit) if limit.isdecimal() else sys.maxsize))


def _is_configured() -> bool:
    """Whether `keras.json` names a backend that is there. Keras itself writes "tensorflow"."""
    try:
        text = Path(os.environ.get("KERAS_HOME", "~/.keras"), "keras.json").expanduser().read_text()
        return is_installed(json.loads(text)["backend"])
    except (OSError, ValueError, KeyError):
        return False


def set_defaults() -> None:
    """Turns on TensorFlow's fast convolutions, and finds a backend if TensorFlow is absent."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if not is_installed("tensorflow") and "keras" not in sys.modules and not _is_configured():
        for backend in filter(is_installed, BACKENDS):
            os.environ.setdefault("KERAS_BACKEND", backend)


def claim_process() -> None:
    """Says that this process is one of our commands or workers, and so may be tuned for good."""
    global _is_claimed
    _is_claimed = True


def owns_process() -> bool:
    return _is_claimed


def select_backend(name: str | None) -> str:
    """Imports Keras on the named backend (None: Keras's own choice) and returns its name."""
    if name is not None:
        check_choice("backend", name, BACKENDS)
        require(name, f"The {name} backend")
        if "keras" not in sys.modules:
            os.environ["KERAS_BACKEND"] = name
    import keras

    active = keras.backend.backend()
    if name not in (None, active):
        raise UsageError(
            f"Keras is already running on {active}, so it cannot switch to {name}. "
            f"Set KERAS_BACKEND={name} before importing it."
        )
    return active


def require(package: str, purpose: str) -> None:
    if not is_installed(package):
        raise UsageError(f"{purpose} needs the package {package}: pip install {package}")
