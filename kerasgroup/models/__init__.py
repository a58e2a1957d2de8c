"""Keras models that learn from pairs. Importing this lets Keras load their saved files."""

from kerasgroup.backend import UpdateGroup
from kerasgroup.models.ada_gvae import AdaGVAE
from kerasgroup.models.ada_mlvae import AdaMLVAE
from kerasgroup.models.annealed_vae import AnnealedVAE
from kerasgroup.models.base import Changes, PairModel
from kerasgroup.models.beta_tcvae import BetaTCVAE
from kerasgroup.models.beta_vae import BetaVAE
from kerasgroup.models.dip_vae_i import DIPVAE
from kerasgroup.models.dip_vae_ii import DIPVAEII
from kerasgroup.models.factor_vae import FactorVAE
from kerasgroup.models.gvae import GVAE
from kerasgroup.models.mlvae import MLVAE
from kerasgroup.models.paired_vae import PairedVAE
from kerasgroup.models.registry import METHODS, create
from kerasgroup.models.saving import load
from kerasgroup.models.slow_vae import SlowVAE
from kerasgroup.models.sparse_contrastive import SparseContrastive
from kerasgroup.models.sparse_motion import SparseMotion
from kerasgroup.models.vae import VAE, UnpairedVAE

__all__ = [
    "DIPVAE",
    "DIPVAEII",
    "GVAE",
    "METHODS",
    "MLVAE",
    "VAE",
    "AdaGVAE",
    "AdaMLVAE",
    "AnnealedVAE",
    "BetaTCVAE",
    "BetaVAE",
    "Changes",
    "FactorVAE",
    "PairModel",
    "PairedVAE",
    "SlowVAE",
    "SparseContrastive",
    "SparseMotion",
    "UnpairedVAE",
    "UpdateGroup",
    "create",
    "load",
]
