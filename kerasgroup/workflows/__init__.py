"""One function a command. A notebook calls these to do what the command line does.

Each is imported on first use, and imports Keras only when it needs it. So a command starts
quickly, and a backend can still be chosen.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kerasgroup.workflows.data import inspect, prepare
    from kerasgroup.workflows.demonstration import demo
    from kerasgroup.workflows.encoding import encode
    from kerasgroup.workflows.reporting import report
    from kerasgroup.workflows.scoring import evaluate
    from kerasgroup.workflows.sweeping import sweep
    from kerasgroup.workflows.trained import export, load_model
    from kerasgroup.workflows.training import train

__all__ = [
    "demo",
    "encode",
    "evaluate",
    "export",
    "inspect",
    "load_model",
    "prepare",
    "report",
    "sweep",
    "train",
]
_MODULES = {
    "demo": "demonstration",
    "encode": "encoding",
    "evaluate": "scoring",
    "export": "trained",
    "inspect": "data",
    "load_model": "trained",
    "prepare": "data",
    "report": "reporting",
    "sweep": "sweeping",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
