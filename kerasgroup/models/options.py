"""A method's settings are the keyword arguments of its constructors, found by inspection.

That lets a user's subclass be saved, and set from the command line, with no further code.
"""

import inspect
from typing import Any

import keras

_NOT_SETTINGS = ("encoder", "decoder", "preprocessing")


def defaults(model_class: type) -> dict[str, Any]:
    """Each setting's default; a subclass overrides its parents."""
    found: dict[str, Any] = {}
    for ancestor in reversed(model_class.__mro__):
        if issubclass(ancestor, keras.Model) and ancestor is not keras.Model:
            constructor = vars(ancestor).get("__init__", lambda: None)
            for name, parameter in inspect.signature(constructor).parameters.items():
                if parameter.default is not parameter.empty and name not in _NOT_SETTINGS:
                    found[name] = parameter.default
    return found
