"""Disentangled representations from pairs of observations.

Importing this package loads no deep-learning framework: each subpackage is imported on first
use, so the Keras backend can still be chosen afterwards.
"""

import importlib
from typing import Any

from kerasgroup.utils import environment

__version__ = "0.1.0"

_SUBPACKAGES = (
    "datasets",
    "evaluation",
    "export",
    "layers",
    "losses",
    "metrics",
    "models",
    "networks",
    "plots",
    "workflows",
)

environment.set_defaults()


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"kerasgroup.{name}")
    if name == "evaluate":
        return importlib.import_module("kerasgroup.evaluation").evaluate
    raise AttributeError(f"module 'kerasgroup' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_SUBPACKAGES, "evaluate"]
