"""Where each row of a recording came from: its file, its number there, and its time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np


class Origins(NamedTuple):
    """
    Attributes:
        root: the folder that holds the files.
        files: their paths within it.
        file: for each row, an index into `files`.
        frame: for each row, its number in its file, from 0; or -1 in a file of one picture.
        seconds: for each row, its time in its file; NaN where that is not known.
        dates: for each file whose rows have dates, second 0 as seconds since 1970.
        trials: the title of a table's trial column, with each row's cell.
    """

    root: Path
    files: Sequence[str]
    file: np.ndarray
    frame: np.ndarray
    seconds: np.ndarray
    dates: Mapping[int, float] = MappingProxyType({})
    trials: Mapping[str, np.ndarray] = MappingProxyType({})

    def name_of(self, row: int) -> str:
        """As `photo.png`, `clip.mp4#17` or `log.csv#2004-03-10T18:00:00`."""
        index = int(self.file[row])
        place: object = self.frame[row]
        if index in self.dates:
            microseconds = round(1e6 * (self.dates[index] + self.seconds[row]))
            place = str(np.datetime64(microseconds, "us")).rstrip("0").removesuffix(".")
        return self.files[index] + ("" if place == -1 else f"#{place}")
