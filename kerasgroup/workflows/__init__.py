"""One function a command. A notebook calls these to do what the command line does.

Each imports Keras only when it needs it, so that a backend can still be chosen.
"""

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
