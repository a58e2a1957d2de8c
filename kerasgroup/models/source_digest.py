"""A digest of the code behind a user's method, so that an edit is not taken for the same method."""

import ast
import functools
import hashlib
import inspect
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_LIBRARIES.append(Path(__file__).parents[1])
_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def _is_library(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    return not file or any(map(Path(file).is_relative_to, _LIBRARIES))


def _statements(module: ModuleType) -> list[ast.stmt]:
    """Without docstrings; none if there is no source."""
    try:
        tree = ast.parse(inspect.getsource(module))
    except (OSError, TypeError):
        return []
    for node in ast.walk(tree):
        if isinstance(node, _DEFINITIONS) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return tree.body


def _binds(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, _DEFINITIONS):
        return statement.name == name
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", ast.Pass())]
    return any(getattr(node, "id", None) == name for each in targets for node in ast.walk(each))


def digest(method_class: type) -> str | None:
    """Of the class and all that it uses from the user's own modules; None without any source.

    Comments, layout and unrelated code in the same files don't count.
    """
    statements = functools.cache(_statements)
    own = sys.modules[method_class.__module__]
    waiting = [(own, method_class.__qualname__.partition(".")[0])]
    seen = set()
    found = set()
    while waiting:
        module, name = reference = waiting.pop()
        if reference in seen or (module is not own and _is_library(module)):
            continue
        seen.add(reference)
        for statement in statements(module):
            if isinstance(statement, ast.ImportFrom):
                value = vars(module).get(name)
                home = getattr(value, "__module__", statement.module or "")
                imported = (a.name for a in statement.names if (a.asname or a.name) == name)
                waiting += [(sys.modules[home], each) for each in imported if home in sys.modules]
            elif _binds(statement, name):
                found.add(ast.unparse(statement))
                for node in ast.walk(statement):
                    if isinstance(node, ast.Name):
                        waiting.append((module, node.id))
                    elif isinstance(node, ast.Attribute):
                        owner = vars(module).get(getattr(node.value, "id", ""))
                        waiting += [(owner, node.attr)] if isinstance(owner, ModuleType) else []
    return hashlib.sha256("\n".join(sorted(found)).encode()).hexdigest() if found else None
