"""Encoders and decoders, built to fit the shape of the observations.

An encoder maps preprocessed inputs to a dict with `mean` and perhaps `log_variance`. A decoder
maps latents to logits for images, or to standardised values for vectors.
"""

from kerasgroup.networks.architectures import ARCHITECTURES, decoder, discriminator, encoder
from kerasgroup.networks.calling import (
    made_with,
    run_decoder,
    run_encoder,
    scale_inputs,
)

__all__ = [
    "ARCHITECTURES",
    "decoder",
    "discriminator",
    "encoder",
    "made_with",
    "run_decoder",
    "run_encoder",
    "scale_inputs",
]
