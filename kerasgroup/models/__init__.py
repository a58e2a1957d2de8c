"""Keras models that learn from pairs. Importing this lets Keras load their saved files."""

from kerasgroup.backend import UpdateGroup
from kerasgroup.models.adaptive import AdaGVAE, AdaMLVAE
from kerasgroup.models.base import Changes, PairModel
from kerasgroup.models.labelled import GVAE, MLVAE
from kerasgroup.models.paired_vae import PairedVAE
from kerasgroup.models.registry import METHODS, create
from kerasgroup.models.sparse_contrastive import SparseContrastive
from kerasgroup.models.stored import load

__all__ = [
    "GVAE",
    "METHODS",
    "MLVAE",
    "AdaGVAE",
    "AdaMLVAE",
    "Changes",
    "PairModel",
    "PairedVAE",
    "SparseContrastive",
    "UpdateGroup",
    "create",
    "load",
]
