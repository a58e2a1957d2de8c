"""All that differs between TensorFlow, JAX and PyTorch. `active` is the one that Keras runs on."""

import importlib

import keras

from kerasgroup.backend.interface import Backend, Encoded, Losses, Tensor, TensorBatch, UpdateGroup

__all__ = ["Backend", "Encoded", "Losses", "Tensor", "TensorBatch", "UpdateGroup", "active"]

active: Backend = importlib.import_module(f"{__name__}.{keras.backend.backend()}").BACKEND
