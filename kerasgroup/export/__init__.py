"""SavedModels of plain TensorFlow operations, whichever backend trained the model."""

from kerasgroup.export.versions import export

__all__ = ["export"]
