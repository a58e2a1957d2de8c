"""Feeding any encoder, and reading its outputs."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras

from kerasgroup.backend import Tensor
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing


def scale_inputs(preprocessing: Preprocessing, batch: Tensor) -> Tensor:
    """A tensor of observations as the float32 input of an encoder."""
    if not preprocessing.is_centred(batch.shape):
        preprocessing.check_shape(batch.shape)
    if preprocessing.value_range and keras.backend.standardize_dtype(batch.dtype) == "uint8":
        batch = preprocessing.from_8_bits(keras.ops.cast(batch, "float32"))
    is_integer = not keras.backend.is_float_dtype(batch.dtype)
    return preprocessing.apply(keras.ops.cast(batch, "float32"), keras.ops, is_integer=is_integer)


def run_encoder(
    encoder: keras.Model, inputs: Tensor, training: bool | None = False
) -> dict[str, Tensor]:
    """Names the outputs of any encoder: a dict, (mean, log variance), or the mean alone."""
    outputs = encoder(inputs, training=training)
    if not isinstance(outputs, dict):
        parts = keras.tree.flatten(outputs)
        outputs = dict(zip(("mean", "log_variance", "surplus"), parts, strict=False))
    if not {"mean"} <= set(outputs) <= {"mean", "log_variance"}:
        raise UsageError(
            f"An encoder must return `mean` and perhaps `log_variance`; got {', '.join(outputs)}."
        )
    return {name: keras.ops.cast(tensor, "float32") for name, tensor in outputs.items()}


def run_decoder(decoder: keras.Model, codes: Tensor, preprocessing: Preprocessing) -> Tensor:
    """Images with values in 0..1, or standardised vectors."""
    decoded = keras.ops.cast(decoder(codes, training=False), "float32")
    return decoded if preprocessing.kind == "vector" else keras.ops.sigmoid(decoded)


@contextlib.contextmanager
def made_with(policy: Any) -> Iterator[None]:
    """Layers that are made within this get that precision."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
