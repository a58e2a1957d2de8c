"""A SavedModel as an encode function. This imports TensorFlow, and not Keras."""

from pathlib import Path

import numpy as np

from kerasgroup import environment, runs
from kerasgroup.errors import UsageError
from kerasgroup.files import PathLike


class SavedModelEncoder:
    """Calls `serving_default`, which must take one batch and return `mean`.

    Args:
        path: a SavedModel, or a folder of numbered ones, of which the newest is used.
    """

    def __init__(self, path: PathLike) -> None:
        environment.require("tensorflow", "Reading a SavedModel")
        import tensorflow as tf
        from google.protobuf.message import DecodeError

        self.path = Path(path).expanduser()
        self.path = (runs.versions(self.path) or [self.path])[-1]
        try:
            # The signature doesn't keep the variables alive by itself.
            self._model = tf.saved_model.load(str(self.path))
        except (OSError, ValueError, IndexError, DecodeError, tf.errors.OpError) as error:
            raise UsageError(f"Cannot load the SavedModel {self.path}: {error}") from error
        self._serve = self._model.signatures.get("serving_default")
        inputs = self._serve.structured_input_signature[1] if self._serve else {}
        if len(inputs) != 1 or "mean" not in self._serve.structured_outputs:
            raise UsageError(
                f"{self.path} needs a serving_default signature with one input, such as uint8 "
                "`images`, and an output named `mean`."
            )
        ((self._name, self._spec),) = inputs.items()
        self.shape = tuple(self._spec.shape[1:]) if self._spec.shape.rank else ()

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        if not self._spec.shape.is_compatible_with(observations.shape):
            raise UsageError(
                f"{self.path} takes shape {self._spec.shape}; got {observations.shape}."
            )
        if observations.ndim == 4 and self._spec.dtype != "uint8":
            raise UsageError(f"{self.path} must take uint8 images, not {self._spec.dtype.name}.")
        if observations.ndim == 4 and observations.dtype != np.uint8:
            observations = np.rint(observations * 255)
        batch = observations.astype(self._spec.dtype.as_numpy_dtype, copy=False)
        return self._serve(**{self._name: batch})["mean"].numpy()
