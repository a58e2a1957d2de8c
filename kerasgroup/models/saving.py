"""What a saved model holds, and reading it: whole, or just the networks, which needs no class."""

import contextlib
import inspect
import io
import json
import os
import zipfile
from collections.abc import Iterator
from typing import Any

import h5py
import keras

from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.utils import files
from kerasgroup.utils.files import PathLike

_NOT_SETTINGS = ("encoder", "decoder", "preprocessing")
_DECISIONS = "kerasgroup"


def default_settings(model_class: type) -> dict[str, Any]:
    """A method's settings are its constructors' keyword arguments; a subclass's default wins.

    That lets a user's subclass be saved, and set from the command line, with no further code.
    """
    found: dict[str, Any] = {}
    for ancestor in reversed(model_class.__mro__):
        if issubclass(ancestor, keras.Model) and ancestor is not keras.Model:
            constructor = vars(ancestor).get("__init__", lambda: None)
            for name, parameter in inspect.signature(constructor).parameters.items():
                if parameter.default is not parameter.empty and name not in _NOT_SETTINGS:
                    found[name] = parameter.default
    return found


def read_config(config: dict[str, Any]) -> dict[str, Any]:
    """A saved model's settings, with its networks and preprocessing made objects again."""
    config = {name: keras.saving.deserialize_keras_object(part) for name, part in config.items()}
    stored = config["preprocessing"]
    return config | {"preprocessing": stored and Preprocessing.from_config(stored)}


def _saved_config(path: PathLike) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("config.json"))


@contextlib.contextmanager
def adding_decisions(model: keras.Model, path: PathLike, overwrite: bool) -> Iterator[None]:
    """Adds what the first `fit` decided to the file of weights that the block writes."""
    decided = {name: getattr(model, name, None) for name in model.for_sequences}
    decided["preprocessing"] = model.ready().get_config()
    may_be_declined = not overwrite and os.path.exists(path)
    yield
    if os.fspath(path).endswith(".h5") and os.path.isfile(path) and not may_be_declined:
        with h5py.File(path, "a") as file:
            file.attrs[_DECISIONS] = files.to_json(decided)


def read_decisions(
    path: PathLike, given: Preprocessing | None
) -> tuple[Preprocessing, dict[str, Any]]:
    """The preprocessing for a file of weights, and any settings that the file holds."""
    decided = _saved_config(path)["config"] if os.fspath(path).endswith(".keras") else {}
    if os.fspath(path).endswith(".h5"):
        with h5py.File(path) as file:
            decided = json.loads(file.attrs.get(_DECISIONS, "{}"))
    if given is None and not decided.get("preprocessing"):
        raise UsageError(
            f"{path} doesn't say how its model's inputs are scaled. Make the model with "
            "preprocessing=source.preprocessing, and then call load_weights."
        )
    return given or Preprocessing.from_config(decided["preprocessing"]), decided


@contextlib.contextmanager
def _reading(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise UsageError(f"Cannot load the model {path}: {str(error)[:400]}") from error


def load(path: PathLike, *classes: type) -> Any:
    """A saved model, on any backend, without its optimiser. `classes` are your own, if any."""
    with _reading(path):
        return keras.saving.load_model(path, {cls.__name__: cls for cls in classes}, compile=False)


def load_into(model: keras.Model, path: PathLike) -> None:
    """The weights of a saved model, and those of its optimiser."""
    with _reading(path):
        model.load_weights(path)


class StoredNetworks(keras.Model):
    """Stands in for any method, with the attribute names under which weights are saved."""

    def __init__(self, saved: dict[str, Any]) -> None:
        super().__init__()
        parts = read_config(saved["config"])
        self.class_name = saved["registered_name"]
        self.encoder = parts["encoder"]
        self.decoder = parts["decoder"]
        self.preprocessing = parts["preprocessing"]
        self.latent_dim = parts["latent_dim"]
        self.built = True

    def load_own_variables(self, store: h5py.Group) -> None:
        """Those are the method's, and no network's."""


def trained_steps(path: PathLike) -> int:
    with _reading(path), zipfile.ZipFile(path) as archive:
        own = h5py.File(io.BytesIO(archive.read("model.weights.h5")))["vars"]
        # Trainable variables are saved first and are floats; the step count comes next.
        values = (own[str(index)][()] for index in range(len(own)))
        return int(next(value for value in values if value.dtype.kind == "i"))


def load_networks(path: PathLike) -> StoredNetworks:
    with _reading(path):
        model = StoredNetworks(_saved_config(path))
        model.load_weights(path)
    return model
