import ast
import collections
import importlib
import inspect
import re
from pathlib import Path

import keras
import pytest
from support import TESTS, python, without

import kerasgroup
from kerasgroup import models
from kerasgroup.backend import keras_internals

ROOT = Path(kerasgroup.__file__).parent
SOURCES = [path for top in ROOT.iterdir() for path in ([top] if top.is_file() else top.rglob("*"))]
SOURCES = [path for path in SOURCES if path.suffix == ".py"]
LEVELS = [
    "errors utils methods",
    "preprocessing",
    "datasets",
    "metrics plots signals",
    "backend replicas",
    "losses layers networks optimizers",
    "models",
    "runs",
    "training export",
    "evaluation",
    "sweeps",
    "report",
    "workflows",
    "runners",
    "__init__ __main__",
]
LEVEL_OF = {place: level for level, places in enumerate(LEVELS) for place in places.split()}
WITHOUT_KERAS = (
    "errors",
    "utils",
    "methods",
    "preprocessing",
    "datasets",
    "metrics",
    "plots",
    "signals",
)


def parts_of(path):
    return path.relative_to(ROOT).with_suffix("").parts


def imported_places(source, package):
    """From `import`, `from`, relative imports, `import_module` and `kerasgroup.place.name`."""
    dotted = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            dotted += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            dotted += [f"{module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute):
            dotted.append(ast.unparse(node))
        elif isinstance(node, ast.Call) and "import" in ast.unparse(node.func):
            dotted += re.findall(r"kerasgroup\.\w+", ast.unparse(node))
    found = {name.split(".")[1] for name in dotted if name.startswith("kerasgroup.")}
    return found - {"__version__"}


@pytest.mark.parametrize(
    "source",
    [
        "import kerasgroup.models.base as base",
        "def late():\n    from kerasgroup import models",
        "from ..models import base",
        "from .. import models",
        "importlib.import_module(f'kerasgroup.models.{name}')",
        "import kerasgroup\nkerasgroup.models.load",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert imported_places(source, "kerasgroup.datasets") == {"models"}


def test_imports_run_one_way():
    assert len(SOURCES) > 100
    for path in SOURCES:
        place, *_ = parts = parts_of(path)
        for other in imported_places(path.read_text(), ".".join(["kerasgroup", *parts[:-1]])):
            assert LEVEL_OF[other] <= LEVEL_OF[place], (path, other)


def test_the_lower_places_and_the_commands_import_without_keras():
    chosen = (*WITHOUT_KERAS, "runners", "workflows", "sweeps", "report")
    modules = [parts for parts in map(parts_of, SOURCES) if parts[0] in chosen]
    modules += [parts for parts in map(parts_of, SOURCES) if parts[:-1] == ("evaluation",)]
    # TFDS itself loads TensorFlow on demand.
    lines = (f"import kerasgroup.{'.'.join(parts)}" for parts in modules)
    python("-c", without("keras", "tensorflow", "jax", "torch") + "\n".join(lines))


def test_few_loose_modules_and_few_classes_behind_a_method():
    assert len([path for path in ROOT.glob("*.py") if not path.name.startswith("__")]) <= 5
    assert len([c for c in models.AdaMLVAE.__mro__ if c.__module__.startswith("kerasgroup")]) <= 5


def test_names_are_not_shared_without_need():
    modules = collections.Counter(path.stem for path in SOURCES if not path.stem.startswith("__"))
    # Both open what a user names: data, and a run.
    assert {name for name, count in modules.items() if count > 1} == {"loading"}
    found = (re.findall(r"^class ([A-Z]\w*)", path.read_text(), re.MULTILINE) for path in SOURCES)
    classes = collections.Counter(name for names in found for name in names)
    assert [name for name, count in classes.items() if count > 1] == []


def test_keras_still_has_the_private_names_that_we_use():
    assert keras_internals.WITHIN_FIT in inspect.getsource(keras.Model.fit)
    assert "_maybe_symbolic_build" in inspect.getsource(keras.Model.fit)
    assert "self._moments(" in inspect.getsource(keras.layers.BatchNormalization.call)
    assert "self._should_use_adamw(" in inspect.getsource(keras.optimizers.Muon.build)
    assert callable(keras.Model._flatten_layers)


def test_no_other_file_uses_a_private_name_of_keras():
    classes = (keras.Model, keras.layers.BatchNormalization, keras.optimizers.Muon)
    private = {name for each in classes for name in dir(each) if re.match("_[a-z]", name)}
    assert "_flatten_layers" in private
    for path in SOURCES:
        used = set(re.findall(r"(?:\.|def )(_[a-z]\w*)", text := path.read_text()))
        if "import keras\n" in text and path.name != "keras_internals.py":
            assert not used & private and "keras.src" not in text, path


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
