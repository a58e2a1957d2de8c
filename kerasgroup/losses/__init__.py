"""The terms of the objectives, as pure functions of tensors on any backend."""

from kerasgroup.losses import contrastive, gaussians, likelihoods, penalties

__all__ = ["contrastive", "gaussians", "likelihoods", "penalties"]
