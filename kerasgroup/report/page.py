"""Sections of text, tables and images, to one HTML file that needs no other."""

import base64
import mimetypes
import warnings
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jinja2
from matplotlib.figure import Figure

from kerasgroup.utils import files

_GENERATOR = b'<meta name="generator" content="kerasgroup">'


class Image(NamedTuple):
    path: Path
    description: str
    kind: Literal["chart", "sheet", "tile"] = "chart"

    def embedded(self) -> str:
        content = base64.b64encode(self.path.read_bytes()).decode()
        return f"data:{mimetypes.guess_type(self.path)[0]};base64,{content}"


class Section(NamedTuple):
    """The first row of `table` is its header."""

    title: str
    text: Sequence[str] = ()
    images: Sequence[Image] = ()
    table: Sequence[Sequence[Any]] = ()
    level: int = 2


def save(figure: Figure, path: Path) -> Image:
    with files.atomic(path) as staged, warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, and is in the tables too.
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(staged)
    return Image(path, figure.get_suptitle())


def is_ours(path: Path) -> bool:
    with path.open("rb") as stream:
        return _GENERATOR in stream.read(1024)


def write(path: Path, title: str, sections: Sequence[Section]) -> Path:
    source = resources.files("kerasgroup.report").joinpath("page.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    shown = [each for each in sections if each.images or each.table or each.level == 2]
    with files.atomic(path) as staged:
        staged.write_text(template.render(title=title, sections=shown), "utf-8", "replace")
    return path
