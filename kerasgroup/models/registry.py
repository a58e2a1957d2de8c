"""Methods and their presets, by name."""

import contextlib
import importlib
import os
import sys
from types import ModuleType
from typing import Any

import keras

from kerasgroup import methods
from kerasgroup.errors import UsageError, check_choice, introduced
from kerasgroup.models import saving
from kerasgroup.models.base import PairModel

METHODS: dict[str, type[PairModel]] = {
    name: getattr(importlib.import_module(f"kerasgroup.models.{name}"), class_name)
    for name, class_name in methods.CLASSES.items()
}
BY_SAVED_NAME = {keras.saving.get_registered_name(each): each for each in METHODS.values()}


def _import_user_module(name: str) -> ModuleType:
    # An installed command, unlike `python`, doesn't look in the current folder.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return importlib.import_module(name)


def class_if_present(method: str) -> type[PairModel] | None:
    """The import of a `module:Class` also registers its custom layers with Keras."""
    with contextlib.suppress(UsageError):
        return method_class(method)
    return None


def method_class(method: str) -> type[PairModel]:
    """The class for a built-in name, or for `module:Class`."""
    if ":" not in method:
        methods.check(method)
        return METHODS[method]
    module, _, name = method.partition(":")
    with introduced(f"Cannot import the method {method}", ImportError, AttributeError, ValueError):
        found = getattr(_import_user_module(module), name)
    if not (isinstance(found, type) and issubclass(found, PairModel)):
        raise UsageError(f"{method} must be a subclass of kerasgroup.models.PairModel.")
    return found


def preset_of(model_class: type[PairModel], preset: str | None) -> str:
    """None picks the method's first."""
    preset = next(iter(model_class.presets)) if preset is None else preset
    check_choice(f"preset for {model_class.__name__}", preset, model_class.presets)
    return preset


def create(method: str, preset: str | None = None, **settings: Any) -> PairModel:
    """A model with a preset's settings, over which `settings` take precedence."""
    model_class = method_class(method)
    chosen = model_class.presets[preset_of(model_class, preset)]
    own = {name: chosen[name] for name in chosen.keys() & saving.default_settings(model_class)}
    return model_class(**own | settings)
