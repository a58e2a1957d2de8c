"""Checkpoints: every variable that the next step depends on, in one `.npz` file.

Keras's own formats leave out the state of seed generators, which an exact resume needs.
"""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kerasgroup import files
from kerasgroup.errors import UsageError
from kerasgroup.models import PairModel

_KEPT = 2


def _state(model: PairModel) -> list[Any]:
    model.build_optimizers()
    return [*model.variables, *model.optimizer.variables]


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
        np.savez(path, *state)
    for old in _existing(folder)[:-_KEPT]:
        old.unlink()


def restore(model: PairModel, folder: files.PathLike) -> int:
    """Loads the newest checkpoint, if any, and returns the number of finished steps."""
    for newest in _existing(folder)[-1:]:
        try:
            with np.load(newest) as saved:
                assign(model, saved.values())
        except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
            raise UsageError(
                f"The checkpoint {newest} is damaged or belongs to other networks ({error}). "
                "Delete it to go on from the one before."
            ) from error
    return model.steps_done
