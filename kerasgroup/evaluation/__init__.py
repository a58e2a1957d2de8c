"""The paper's sampling protocols and tasks, over any function from observations to codes."""

from kerasgroup.evaluation.catalogue import METRICS, PAPER_SCORES
from kerasgroup.evaluation.protocol import Settings
from kerasgroup.evaluation.saved_model import SavedModelEncoder
from kerasgroup.evaluation.scoring import evaluate

__all__ = ["METRICS", "PAPER_SCORES", "SavedModelEncoder", "Settings", "evaluate"]
