"""All that `signals` finds in a recording, and its two tables."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kerasgroup.datasets import Source
from kerasgroup.datasets.pairing import pace
from kerasgroup.datasets.readers.label_files import Label
from kerasgroup.metrics.validation import ACTIVE_VARIANCE
from kerasgroup.signals import events, naming
from kerasgroup.signals.events import Events
from kerasgroup.signals.naming import Naming
from kerasgroup.utils import files

_ROWS_AT_ONCE = 1 << 15


def active_spreads(codes: np.ndarray, in_training: Sequence[float] | None) -> dict[int, float]:
    """The standard deviation of each active latent: in training, where that is known.

    So every recording gets the same columns, and a quiet one no events from its noise.
    """
    spreads = codes.std(axis=0, dtype=float).tolist() if in_training is None else in_training
    return {latent: each for latent, each in enumerate(spreads) if each**2 > ACTIVE_VARIANCE}


class Signals(NamedTuple):
    source: Source
    codes: np.ndarray
    spreads: dict[int, float]
    events: Events
    namings: dict[str, Naming]

    @classmethod
    def of(
        cls,
        source: Source,
        codes: np.ndarray,
        spreads: dict[int, float],
        labels: Mapping[str, Label],
    ) -> "Signals":
        assert source.clips is not None
        found = events.find(codes, spreads, source.clips, pace.gap_for(source))
        namings = {title: naming.name(codes, [*spreads], each) for title, each in labels.items()}
        return cls(source, codes, spreads, found, namings)

    def titles_of(self, latent: int) -> list[str]:
        """The labels whose best latent it is, the closest to it first."""
        scores = {title: each.scores for title, each in self.namings.items()}
        own = [t for t in scores if scores[t]["is_predictable"] and scores[t]["latent"] == latent]
        return sorted(own, key=lambda title: -abs(scores[title].get("correlation", 0)))

    def _rows(self, rows: np.ndarray) -> Iterator[tuple[object, ...]]:
        assert self.source.clips is not None
        names = map(self.source.name_of, rows.tolist())
        table = [names, self.source.clips[rows].tolist(), self._seconds(rows)]
        table += [np.round(self.codes[rows, i].astype(float), 6).tolist() for i in self.spreads]
        for each in self.namings.values():
            if each.values is None:
                table.append([None] * len(rows))
            elif each.label.classes:
                table.append([each.label.classes[index] for index in each.values[rows]])
            else:
                decimals = 4 - int(np.floor(np.log10(np.ptp(each.label.values))))
                table.append(np.round(each.values[rows], decimals).tolist())
        return zip(*table, strict=True)

    def _seconds(self, rows: np.ndarray) -> list[float | None]:
        seconds = np.round(self.source.seconds[rows], 6).tolist()
        return [None if math.isnan(each) else each for each in seconds]

    def write_signals(self, path: Path) -> None:
        header = ["name", "clip", "seconds", *(f"latent_{i}" for i in self.spreads), *self.namings]
        count = len(self.codes)
        parts = np.split(np.arange(count), range(_ROWS_AT_ONCE, count, _ROWS_AT_ONCE))
        files.write_csv(
            path, itertools.chain([header], (row for rows in parts for row in self._rows(rows)))
        )

    def write_events(self, path: Path) -> None:
        assert self.source.clips is not None
        found = self.events
        titles = {latent: ", ".join(self.titles_of(latent)) for latent in self.spreads}
        table = {
            "start": self._seconds(found.start),
            "end": self._seconds(found.end),
            "latent": [f"latent_{latent}" for latent in found.latent],
            "change": np.round(found.after - found.before, 4).tolist(),
            "deviations": np.round(found.size, 2).tolist(),
            "labels": [titles[latent] for latent in found.latent.tolist()],
            "clip": self.source.clips[found.start].tolist(),
            "start_name": map(self.source.name_of, found.start.tolist()),
            "end_name": map(self.source.name_of, found.end.tolist()),
        }
        files.write_csv(path, itertools.chain([table], zip(*table.values(), strict=True)))
