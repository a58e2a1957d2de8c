"""Recordings of any lengths, given as separate arrays."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kerasgroup.datasets import stores
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing.scaling import chunks


class Trials(NamedTuple):
    """The rows of all, one after another, and how many each has."""

    rows: np.ndarray
    lengths: list[int]


def are_numbered(names: Collection[str]) -> bool:
    """True for names such as `trial_1`, `trial_2` and so on."""
    stems = {re.sub(r"[0-9]+", "#", name.lower()) for name in names}
    return len(names) > 1 and len(stems) == 1 and "#" in stems.pop()


def joined(parts: Iterable[Any], dtypes: Collection[np.dtype]) -> Trials:
    """Each part is read as it comes. `dtypes` are those of all parts."""
    lengths: list[int] = []
    if not all(dtype.kind in "buif" for dtype in dtypes):
        raise UsageError("Each trial must be an array of numbers.")
    common = np.result_type(*dtypes)

    def blocks() -> Iterator[np.ndarray]:
        for part in map(np.asarray, parts):
            if not part.ndim:
                raise UsageError(f"Trial {len(lengths)} is a single number.")
            lengths.append(len(part))
            yield from (block.astype(common) for block in chunks(part))

    return Trials(stores.spool(blocks()), lengths)


def of_list(parts: Iterable[Any]) -> Trials:
    arrays = list(map(np.asarray, parts))
    return joined(arrays, {array.dtype for array in arrays})
