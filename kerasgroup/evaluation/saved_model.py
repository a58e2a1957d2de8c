"""A SavedModel as an encode function. This imports TensorFlow, and not Keras."""

from pathlib import Path

import numpy as np

from kerasgroup import runs
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.utils import environment, files
from kerasgroup.utils.files import PathLike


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
        self._serve_floats = self._model.signatures.get("encode_floats")
        self.preprocessing = self._preprocessing()

    def _preprocessing(self) -> Preprocessing | None:
        """What our export recorded. For another's, what its input's shape tells, if it is known."""
        if (info := self.path / runs.EXPORT_INFO).is_file():
            return Preprocessing.from_config(
                files.read_json(info, "preprocessing")["preprocessing"]
            )
        shape = tuple(self._spec.shape[1:]) if self._spec.shape.rank else ()
        return Preprocessing(shape, version=1) if len(shape) == 3 and None not in shape else None

    def rounds(self, observations: np.ndarray) -> bool:
        """Whether these would lose their fractions on the way in."""
        takes_floats = self._serve_floats or self._spec.dtype.is_floating
        return observations.dtype.kind == "f" and not takes_floats

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        if not self._spec.shape.is_compatible_with(observations.shape):
            raise UsageError(
                f"{self.path} takes shape {self._spec.shape}; got {observations.shape}."
            )
        if self.preprocessing:
            observations = self.preprocessing.check(observations)
        if observations.ndim == 4 and not (self.preprocessing and self.preprocessing.value_range):
            if self._spec.dtype != "uint8":
                raise UsageError(
                    f"{self.path} must take uint8 images, not {self._spec.dtype.name}."
                )
            if self.rounds(observations):
                observations = np.rint(observations * 255)
            elif observations.dtype != np.uint8:
                return self._serve_floats(images=observations)["mean"].numpy()
        batch = observations.astype(self._spec.dtype.as_numpy_dtype, copy=False)
        return self._serve(**{self._name: batch})["mean"].numpy()
