"""Plain SavedModels and ONNX files, whichever backend trained the model."""

from kerasgroup.export.formats import export

__all__ = ["export"]
