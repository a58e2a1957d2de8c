"""Sections of text, tables and images, to one HTML file that needs no other."""

import base64
import hashlib
import mimetypes
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import jinja2

from kerasgroup.utils import files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GENERATOR = b'<meta name="generator" content="kerasgroup">'


def base64_of(content: bytes) -> str:
    return base64.b64encode(content).decode()


class Image(NamedTuple):
    path: Path
    description: str
    kind: Literal["chart", "sheet"] = "chart"
    caption: str = ""

    def embedded(self) -> str:
        return (
            f"data:{mimetypes.guess_type(self.path)[0]};base64,{base64_of(self.path.read_bytes())}"
        )


class Traversal(NamedTuple):
    """`strip` is the address of an image with all steps side by side."""

    description: str
    strip: str
    steps: int
    proportions: float


class Section(NamedTuple):
    """The first row of `table` is its header."""

    title: str
    text: Sequence[str] = ()
    images: Sequence[Image] = ()
    table: Sequence[Sequence[Any]] = ()
    level: int = 2
    traversals: Sequence[Traversal] = ()


def save(figure: "Figure", path: Path) -> Image:
    with files.atomic(path) as staged, warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, and is in the tables too.
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(staged)
    return Image(path, figure.get_suptitle())


def is_ours(path: Path) -> bool:
    with path.open("rb") as stream:
        return _GENERATOR in stream.read(1024)


def render(path: Path, template: str, script: str | None, **values: object) -> None:
    """`script` names the one that the page may run."""
    loader = jinja2.PackageLoader("kerasgroup.report")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    code = loader.get_source(templates, script)[0] if script else ""
    digest = base64_of(hashlib.sha256(code.encode()).digest())
    text = templates.get_template(template).render(values, script=code, script_digest=digest)
    path.write_text(text, "utf-8", "replace", newline="\n")


def write(path: Path, title: str, sections: Sequence[Section]) -> Path:
    shown = [each for each in sections if each.images or each.table or each.level == 2]
    script = "traversals.js" if any(each.traversals for each in shown) else None
    with files.atomic(path) as staged:
        render(staged, "page.html", script, title=title, sections=shown)
    return path
