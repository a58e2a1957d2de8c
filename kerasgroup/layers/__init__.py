"""Layers for any Keras model. A Gaussian is a (mean, log variance) pair of tensors."""

from kerasgroup.layers.adaptive_group_average import AdaptiveGroupAverage
from kerasgroup.layers.amplitude_spectrum import AmplitudeSpectrum
from kerasgroup.layers.code_gate import CodeGate
from kerasgroup.layers.edge_strength import EdgeStrength
from kerasgroup.layers.gaussian_sampling import GaussianSampling
from kerasgroup.layers.known_group_average import KnownGroupAverage

__all__ = [
    "AdaptiveGroupAverage",
    "AmplitudeSpectrum",
    "CodeGate",
    "EdgeStrength",
    "GaussianSampling",
    "KnownGroupAverage",
]
