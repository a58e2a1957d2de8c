"""Which part of a user's files is read: a region, a stretch of time, a rate, some columns."""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from kerasgroup.errors import UsageError, check_integer, check_number
from kerasgroup.preprocessing.pixels import Box

OF_PICTURES = ("crop",)
OF_VIDEOS = ("crop", "start", "end", "fps")
OF_TABLES = ("columns", "missing")
NAMES = (*OF_VIDEOS, *OF_TABLES)
_USES = {"crop": "videos and image files"} | dict.fromkeys(OF_TABLES, "tables of numbers")
_LEAST_SIDE = 4


def _listed(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return list(value) if isinstance(value, Sequence) or hasattr(value, "__array__") else [value]


def _box(crop: object) -> Box:
    parts = [int(p) if isinstance(p, str) and p.isdecimal() else p for p in _listed(crop)]
    if len(parts) != 4:
        raise UsageError(f"crop must be X,Y,WIDTH,HEIGHT in pixels; got {crop!r}.")
    for name, part in zip(("X", "Y", "WIDTH", "HEIGHT"), parts, strict=True):
        check_integer(f"The {name} of crop", part, _LEAST_SIDE if name[1:] else 0)
    x, y, width, height = map(int, parts)
    return x, y, width, height


def _seconds(name: str, value: Any) -> float:
    if isinstance(value, str):
        if not re.fullmatch(r"([0-9]+:){0,2}[0-9]*\.?[0-9]+", value):
            raise UsageError(f"{name} must be seconds, as 90.5, or a time, as 1:30; got {value!r}.")
        value = sum(float(part) * 60**i for i, part in enumerate(value.split(":")[::-1]))
    check_number(name, value)
    return float(value)


@dataclasses.dataclass(frozen=True)
class Excerpt:
    """The options of `datasets.load` with these names, checked. None leaves all in."""

    crop: Box | None = None
    start: float | None = None
    end: float | None = None
    fps: float | None = None
    columns: tuple[str, ...] | None = None
    missing: tuple[str, ...] | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Excerpt":
        """From flags, keywords or a run's settings. Other names are passed over."""
        given = {name: settings[name] for name in NAMES if settings.get(name) is not None}
        if "crop" in given:
            given["crop"] = _box(given["crop"])
        given |= {name: _seconds(name, given[name]) for name in given.keys() & {"start", "end"}}
        if given.get("start", 0) >= given.get("end", math.inf):
            raise UsageError(f"end must come after start; got {given['end']:g} seconds.")
        if "fps" in given:
            check_number("fps", given["fps"], allow_zero=False)
            given["fps"] = float(given["fps"])
        for name in given.keys() & set(OF_TABLES):
            given[name] = tuple(map(str, _listed(given[name])))
            if not any(given[name]):
                raise UsageError(f"{name} is empty.")
        return cls(**given)

    @property
    def chosen(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def only(self, names: Sequence[str]) -> "Excerpt":
        return Excerpt(**{name: getattr(self, name) for name in names})

    def check_within(self, names: Sequence[str], data: object) -> None:
        """Refuses any other option than those, which are all that this data has a use for."""
        for name in self.chosen:
            if name not in names:
                raise UsageError(
                    f"{name} is for {_USES.get(name, 'videos')}, and means nothing for {data}."
                )


WHOLE = Excerpt()


def taken_from(keywords: dict[str, Any]) -> dict[str, Any]:
    """Moves an excerpt's options out of a workflow's keywords."""
    return Excerpt.of({name: keywords.pop(name, None) for name in NAMES}).chosen
