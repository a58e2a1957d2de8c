"""Sources: numbered rows of observations, with the factors behind each."""

import abc
import copy
import dataclasses
import functools
import hashlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Literal

import numpy as np

from kerasgroup.datasets.excerpt import WHOLE, Excerpt
from kerasgroup.datasets.grid import FactorGrid, value_indices
from kerasgroup.datasets.origins import Origins
from kerasgroup.datasets.stores import Store, mapping_of, take
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing.scaling import Preprocessing, chunks


class Source(abc.ABC):
    """Observations by row number.

    Attributes:
        grid: None unless each combination of factor values has its row.
        clips: for frames in order, the number of each row's clip, counting up from 0.
        listed: for ready pairs, the two rows of each.
        image_size: what the pictures were resized to, if they were.
        is_published: True for a benchmark whose files were verified.
        notes: what a user should know about the reading.
        name_of: a row's file name, or else its number.
        origins: for rows from pictures or tables, their files, numbers and times.
        excerpt: the part of the files that was read.
        as_recorded: the size, rate and length of the files' pictures, in words.
        class_names: for each factor that was given as text, the name of each of its classes.
    """

    name: str
    preprocessing: Preprocessing
    factor_names: tuple[str, ...] = ()
    grid: FactorGrid | None = None
    clips: np.ndarray | None = None
    listed: np.ndarray | None = None
    image_size: tuple[int, int] | None = None
    is_published: bool = False
    notes: Sequence[str] = ()
    name_of: Callable[[int], str] = str
    class_names: Mapping[str, Sequence[str]] = MappingProxyType({})
    origins: Origins | None = None
    excerpt: Excerpt = WHOLE
    as_recorded: str = ""

    @property
    def seconds(self) -> np.ndarray:
        """Each row's time in its file; NaN where the data doesn't say."""
        return np.full(len(self), np.nan) if self.origins is None else self.origins.seconds

    @property
    def pairing(self) -> Literal["factors", "sequence", "listed"]:
        """What makes two rows a pair."""
        if self.listed is not None:
            return "listed"
        return "factors" if self.clips is None else "sequence"

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def observations(self, rows: np.ndarray) -> np.ndarray:
        """The images or vectors in the given rows."""

    @abc.abstractmethod
    def factors(self, rows: np.ndarray) -> np.ndarray:
        """The factors of the given rows, of shape (rows, factors).

        On a grid, and for whole numbers and names, each factor's values are numbered from 0.
        """

    def factor_values(self, rows: np.ndarray) -> np.ndarray:
        """As `factors`, but always with the numbers that the data gave."""
        return self.factors(rows)

    @property
    def mapped_bytes(self) -> int:
        """How much of a file the observations can bring into memory."""
        return 0

    def earlier_readings(self) -> Iterator["Source"]:
        """The same content as earlier versions read it, for the runs that they stored."""
        return iter(())

    @property
    @abc.abstractmethod
    def fingerprint(self) -> str:
        """Changes with the content, and not with where it is stored."""

    def require_grid(self, purpose: str) -> FactorGrid:
        if self.grid is not None:
            return self.grid
        found = f"its {len(self):,} rows are not" if self.factor_names else "it has no `factors`"
        raise UsageError(
            f"{purpose} needs every combination of factor values exactly once. "
            f"{self.name} does not qualify: {found}."
        )


class RenderedSource(Source):
    """A full grid whose images are drawn on demand."""

    grid: FactorGrid

    @abc.abstractmethod
    def render(self, factors: np.ndarray) -> np.ndarray:
        """uint8 images for factor indices of shape (n, factors)."""

    def __len__(self) -> int:
        return math.prod(self.grid.sizes)

    def observations(self, rows: np.ndarray) -> np.ndarray:
        return self.render(self.factors(rows))

    def factors(self, rows: np.ndarray) -> np.ndarray:
        return np.stack(np.unravel_index(rows, self.grid.sizes), axis=-1)

    @property
    def fingerprint(self) -> str:
        # The tests pin each renderer's pixels, so its name identifies them.
        return f"built-in:{self.name}"


def _as_text(name: object) -> str:
    return name.decode(errors="backslashreplace") if isinstance(name, bytes) else str(name)


class ArraySource(Source):
    """Observations in an array, which may be memory-mapped.

    Args:
        observations: images (n, height, width[, channels]) or vectors (n, features).
        factors: optional (n, factors) labels in any row order. Constant columns are dropped.
        factor_names: one name a column of `factors`.
        clips: for frames in order, a label a row that changes where a new clip starts. Rows with
            no factors, clips or listed pairs are one clip.
        listed: the rows of ready pairs, of shape (pairs, 2).
        preprocessing: that of a model which the observations are for; by default their own.
    """

    # For `earlier_readings`, where an earlier version got other pixels from the same files.
    read_as_before: Callable[[], Source] | None = None

    def __init__(
        self,
        observations: np.ndarray | Store,
        factors: np.ndarray | None = None,
        factor_names: Sequence[str] | None = None,
        name: str = "The array",
        *,
        clips: np.ndarray | None = None,
        listed: np.ndarray | None = None,
        preprocessing: Preprocessing | None = None,
    ) -> None:
        self.name = name
        self.listed = listed
        self._hold(observations, preprocessing)
        self._factors = self._values = np.empty((len(self), 0), np.int64)
        if factors is not None:
            self._label(np.asarray(factors), factor_names)
        elif clips is None and listed is None:
            clips = np.zeros(len(self), int)
        if clips is not None:
            if np.shape(clips) != (len(self),):
                raise UsageError(
                    f"`clips` must have shape ({len(self)},), a label a frame; "
                    f"got {np.shape(clips)}."
                )
            self.clips = np.cumsum(np.append(False, clips[1:] != clips[:-1]))
        self._given_clips = self.clips

    def end_clips(self, rows: Sequence[int], causes: str) -> None:
        """Starts a new clip at each of the rows, and says so in a note."""
        assert self.clips is not None
        is_start = np.diff(self.clips, prepend=-1) > 0
        if new := [row for row in rows if not is_start[row]]:
            is_start[new] = True
            self.clips = np.cumsum(is_start) - 1
            note = f"Clips end at {causes}: {len(new):,}, first before {self.name_of(new[0])}."
            self.notes = [*self.notes, note]

    def _hold(self, observations: np.ndarray | Store, scaling: Preprocessing | None) -> None:
        if isinstance(observations, Store):
            facts = observations.facts
            self._observations = np.asarray(observations.observations)
            self._digest = facts["digest"]
            kind: Literal["binary", "image"] = "binary" if facts["binary"] else "image"
            self.preprocessing = Preprocessing(self._observations.shape[1:], kind)
            if "preprocessing" in facts:
                self.preprocessing = Preprocessing.from_config(facts["preprocessing"])
        else:
            self._observations = np.asarray(observations)
            self._digest = None
            self.preprocessing = scaling or Preprocessing.from_data([self._observations])

    def _copy(self) -> "ArraySource":
        other = copy.copy(self)
        vars(other).pop("fingerprint", None)
        return other

    def with_observations(
        self, observations: np.ndarray, preprocessing: Preprocessing | None = None
    ) -> "ArraySource":
        """The same rows and labels with other content."""
        changed = self._copy()
        changed._hold(observations, preprocessing)
        changed.is_published = False
        return changed

    def earlier_readings(self) -> Iterator[Source]:
        earlier = self._copy()
        earlier.preprocessing = dataclasses.replace(self.preprocessing, needs_float64=False)
        earlier.clips = self._given_clips
        if self.listed is not None:
            earlier.factor_names = ()
            earlier.grid = None
            earlier._factors = earlier._values = self._factors[:, :0]
        earlier.notes = ["The data is paired as by the version that started this run."]
        yield earlier
        if self.read_as_before is not None:
            yield (other := self.read_as_before())
            yield from other.earlier_readings()

    def _label(self, factors: np.ndarray, names: Sequence[str] | None) -> None:
        if factors.ndim != 2 or len(factors) != len(self):
            raise UsageError(
                f"`factors` must have shape ({len(self)}, factors), a row an observation; "
                f"got {factors.shape}."
            )
        if factors.dtype.kind == "f" and not np.isfinite(factors).all():
            raise UsageError("`factors` holds NaN or infinite values.")
        if names is None:
            names = [f"factor_{column}" for column in range(factors.shape[1])]
        if np.shape(names) != factors.shape[1:]:
            raise UsageError(
                f"`factor_names` must hold {factors.shape[1]} names, one a column of `factors`; "
                f"got shape {np.shape(names)}."
            )
        varies = (factors != factors[0]).any(axis=0)
        if not varies.any():
            raise UsageError("No column of `factors` varies.")
        self.factor_names = tuple(map(_as_text, np.asarray(names)[varies].tolist()))
        factors = factors[:, varies]
        indices = value_indices(factors)
        self.grid = FactorGrid.from_factors(indices)
        may_be_continuous = self.grid is None and factors.dtype.kind == "f"
        self._factors = factors if may_be_continuous else indices
        self._values = factors if factors.dtype.kind in "uif" else indices
        self.class_names = {
            name: list(map(_as_text, np.unique(column).tolist()))
            for name, column in zip(self.factor_names, factors.T, strict=True)
            if factors.dtype.kind in "SU"
        }

    def __len__(self) -> int:
        return len(self._observations)

    def observations(self, rows: np.ndarray) -> np.ndarray:
        return self.preprocessing.check(take(self._observations, rows))

    def factors(self, rows: np.ndarray) -> np.ndarray:
        return self._factors[rows]

    def factor_values(self, rows: np.ndarray) -> np.ndarray:
        return self._values[rows]

    @property
    def mapped_bytes(self) -> int:
        return 0 if mapping_of(self._observations) is None else self._observations.nbytes

    @functools.cached_property
    def fingerprint(self) -> str:  # type: ignore[override]
        digest = hashlib.sha256(repr((len(self), self.preprocessing.shape)).encode())
        if self._digest is not None:
            digest.update(self._digest.encode())
        else:
            for chunk in chunks(self._observations):
                digest.update(np.ascontiguousarray(self.preprocessing.check(chunk)).data)
        for labels in (self._factors, self.clips, self.listed):
            if labels is not None:
                digest.update(labels.astype("<f8").tobytes())
        return f"sha256:{digest.hexdigest()}"
