"""One function a command. A notebook calls these to do what the command line does.

Each is imported on first use, and imports Keras only when it needs it. So a command starts
quickly, and a backend can still be chosen.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kerasgroup.runs.loading import load_model as load_model
    from kerasgroup.workflows.demonstrating import demo as demo
    from kerasgroup.workflows.encoding import encode as encode
    from kerasgroup.workflows.evaluating import evaluate as evaluate
    from kerasgroup.workflows.exporting import export as export
    from kerasgroup.workflows.inspecting import inspect as inspect
    from kerasgroup.workflows.preparing import prepare as prepare
    from kerasgroup.workflows.reporting import report as report
    from kerasgroup.workflows.signalling import signals as signals
    from kerasgroup.workflows.sweeping import sweep as sweep
    from kerasgroup.workflows.training import train as train

_MODULES = {
    "demo": "workflows.demonstrating",
    "encode": "workflows.encoding",
    "evaluate": "workflows.evaluating",
    "export": "workflows.exporting",
    "inspect": "workflows.inspecting",
    "load_model": "runs.loading",
    "prepare": "workflows.preparing",
    "report": "workflows.reporting",
    "signals": "workflows.signalling",
    "sweep": "workflows.sweeping",
    "train": "workflows.training",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"kerasgroup.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
