"""Reads `.keras` files: whole, or just the networks, which needs no method's class."""

import contextlib
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import keras

from kerasgroup import networks
from kerasgroup.errors import UsageError
from kerasgroup.files import PathLike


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
        self.class_name, parts = saved["registered_name"], networks.read_config(saved["config"])
        self.encoder, self.decoder = parts["encoder"], parts["decoder"]
        self.preprocessing, self.latent_dim = parts["preprocessing"], parts["latent_dim"]
        self.built = True

    def load_own_variables(self, store: Any) -> None:
        # Trainable variables are saved first and are floats; the step count comes next.
        values = (store[str(index)][()] for index in range(len(store.keys())))
        self.trained_steps = int(next(value for value in values if value.dtype.kind == "i"))


def load_networks(path: PathLike) -> StoredNetworks:
    with _reading(path):
        with zipfile.ZipFile(path) as archive:
            model = StoredNetworks(json.loads(archive.read("config.json")))
        model.load_weights(path)
    return model
