import ast
import re
from pathlib import Path

from support import TESTS

import kerasgroup

LEVELS = [
    "errors environment files methods progress",
    "preprocessing pixels value_range",
    "datasets",
    "metrics plots",
    "backend inference replicas kernels",
    "gaussians layers networks optimizers",
    "models",
    "runs training export",
    "evaluation",
    "study report",
    "workflows",
    "runners",
]
LEVEL_OF = {place: level for level, places in enumerate(LEVELS) for place in places.split()}


def imported_places(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("kerasgroup"):
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


def test_imports_run_one_way():
    root = Path(kerasgroup.__file__).parent
    for place, level in LEVEL_OF.items():
        paths = list((root / place).rglob("*.py")) or [root / f"{place}.py"]
        for path in paths:
            assert all(LEVEL_OF[other] <= level for other in imported_places(path)), path


def test_links_between_the_docs_lead_somewhere():
    for page in [*TESTS.parent.glob("*.md"), *TESTS.parent.glob("docs/*.md")]:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text())
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in slugs, (page, anchor)
