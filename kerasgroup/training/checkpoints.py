"""Checkpoints: every variable that the next step depends on, by name, in one `.npz` file.

Keras's own formats leave out the state of seed generators, which an exact resume needs.
"""

import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import keras
import numpy as np

from kerasgroup.errors import UsageError
from kerasgroup.models import PairModel
from kerasgroup.training import variable_names
from kerasgroup.utils import files

_KEPT = 2


def _state(model: PairModel) -> list[keras.Variable]:
    """In the order of format 1, which has nothing else to tell them by."""
    model.build_optimizers()
    return [*model.variables, *model.optimizer.variables]


def _names(model: PairModel) -> list[str]:
    return variable_names.of(model, _state(model))


def _existing(folder: files.PathLike) -> list[Path]:
    return sorted(Path(folder).glob("step_*.npz"))


def values(model: PairModel) -> list[np.ndarray]:
    # Copies, since JAX and PyTorch may write over the memory behind a view.
    return [np.array(keras.ops.convert_to_numpy(variable)) for variable in _state(model)]


def assign(model: PairModel, state: Iterable[np.ndarray]) -> None:
    for variable, value in zip(_state(model), state, strict=True):
        variable.assign(value)


def save(model: PairModel, folder: files.PathLike) -> None:
    """Raises FloatingPointError, and writes nothing, if any value is not finite."""
    state = values(model)
    if not all(np.isfinite(value).all() for value in state):
        raise FloatingPointError("The weights")
    with files.atomic(Path(folder, f"step_{model.steps_done:010d}.npz")) as path:
        np.savez(path, allow_pickle=False, **dict(zip(_names(model), state, strict=True)))
    for old in _existing(folder)[:-_KEPT]:
        old.unlink()


def _in_order(model: PairModel, saved: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    if "arr_0" in saved:
        return list(saved.values())  # Format 1.
    names = _names(model)
    if differing := set(names) ^ set(saved):
        raise ValueError(f"only one of it and the model has {', '.join(sorted(differing)[:3])}")
    return [saved[name] for name in names]


def restore(model: PairModel, folder: files.PathLike) -> int:
    """Loads the newest checkpoint, if any, and returns the number of finished steps."""
    for newest in _existing(folder)[-1:]:
        try:
            with np.load(newest) as saved:
                assign(model, _in_order(model, saved))
        except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
            raise UsageError(
                f"The checkpoint {newest} is damaged or belongs to other networks ({error}). "
                "Delete it to go on from the one before."
            ) from error
    return model.steps_done
