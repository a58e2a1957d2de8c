"""Saved weights that are usable as they are: by a fresh model, or from the middle of `fit`."""

import json
import os
import zipfile
from typing import Any

import h5py

from kerasgroup import files
from kerasgroup.errors import UsageError
from kerasgroup.models.fitting import FitsPairs
from kerasgroup.preprocessing import Preprocessing

_ATTRIBUTE = "kerasgroup"


def _learned_from_data(path: str) -> dict[str, Any]:
    if path.endswith(".keras"):
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("config.json"))["config"]
    if path.endswith(".h5"):
        with h5py.File(path) as file:
            return json.loads(file.attrs.get(_ATTRIBUTE, "{}"))
    return {}


class KeepsWeights(FitsPairs):
    """Stores with the weights what the first `fit` decided, without which there are none."""

    def save(self, *args: Any, **kwargs: Any) -> Any:
        self.finish_early()
        return super().save(*args, **kwargs)

    def save_weights(self, filepath: Any, overwrite: bool = True, **kwargs: Any) -> None:
        self.finish_early()
        decided = {name: getattr(self, name, None) for name in self.for_sequences}
        decided["preprocessing"] = self.ready().get_config()
        may_be_declined = not overwrite and os.path.exists(filepath)
        super().save_weights(filepath, overwrite, **kwargs)
        if os.fspath(filepath).endswith(".h5") and os.path.isfile(filepath) and not may_be_declined:
            with h5py.File(filepath, "a") as file:
                file.attrs[_ATTRIBUTE] = files.to_json(decided)

    def load_weights(self, filepath: Any, *args: Any, **kwargs: Any) -> None:
        """As in Keras. A model that has seen no data takes the file's preprocessing too."""
        if self.preprocessing is None or not self.built:
            decided = _learned_from_data(os.fspath(filepath))
            if self.preprocessing is None and not decided.get("preprocessing"):
                raise UsageError(
                    f"{filepath} doesn't say how its model's inputs are scaled. Make the model "
                    "with preprocessing=source.preprocessing, and then call load_weights."
                )
            self.preprocessing = self.preprocessing or Preprocessing.from_config(
                decided["preprocessing"]
            )
            self._take_open_settings(decided)
        self.ready()
        if self.compiled:
            self.build_optimizers()
        super().load_weights(filepath, *args, **kwargs)
