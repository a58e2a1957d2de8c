"""Names of variables that are the same in every process, unlike Keras's numbered `dense_17`."""

import collections
import re
from collections.abc import Iterator, Sequence
from typing import Any

import keras

from kerasgroup.models import PairModel


class _Names(dict[int, str]):
    """By the variable's `id`. A variable keeps its first name, and a repeated name is numbered."""

    def __init__(self) -> None:
        super().__init__()
        self._uses: collections.Counter[str] = collections.Counter()

    def unique(self, name: str) -> str:
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}#{self._uses[name]}"

    def add(self, variable: keras.Variable, name: str) -> None:
        if id(variable) not in self:
            self[id(variable)] = self.unique(name)


def _unnumbered(name: str) -> str:
    return re.sub(r"(_[0-9]+)+$", "", name)


def _parts(owner: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(owner, list | tuple | dict):
        yield from owner.items() if isinstance(owner, dict) else enumerate(owner)
    elif isinstance(owner, keras.Function | keras.Sequential):
        yield from ((_unnumbered(layer.name), layer) for layer in owner.layers)
    elif isinstance(owner, keras.Layer | keras.random.SeedGenerator):
        yield from sorted(item for item in vars(owner).items() if not item[0].startswith("_"))


def _visit(owner: Any, path: str, names: _Names, variables: set[int]) -> None:
    for name, part in _parts(owner):
        if isinstance(part, keras.Variable):
            if id(part) in variables:
                names.add(part, f"{path}{name}")
        elif id(part) not in names and any(True for _ in _parts(part)):
            names[id(part)] = names.unique(f"{path}{name}")
            _visit(part, f"{names[id(part)]}/", names, variables)
    for variable in owner.variables if isinstance(owner, keras.Layer) else ():
        if id(variable) in variables:
            names.add(variable, f"{path}{_unnumbered(variable.name)}")


def of(model: PairModel, variables: Sequence[keras.Variable]) -> list[str]:
    """Each one's attributes and layers from the model down, as `encoder/dense#2/kernel`."""
    names = _Names()
    groups = model.update_groups()
    slots = {id(slot) for group in groups for slot in group.optimizer.variables}
    _visit(model, "", names, {id(variable) for variable in variables} - slots)
    for group in groups:
        # Keras names a slot after its variable's path.
        owners = {v.path.replace("/", "_") + "_": names[id(v)] for v in group.variables}
        for slot in group.optimizer.variables:
            path = max(filter(slot.name.startswith, owners), key=len, default="")
            owner = f"{owners[path]}/" if path else ""
            names.add(slot, f"optimizer of {group.loss}/{owner}{slot.name.removeprefix(path)}")
    for variable in variables:
        names.add(variable, _unnumbered(variable.name))
    return [names[id(variable)] for variable in variables]
