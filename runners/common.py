"""What the commands share: `--set`, and turning a user's mistake into a short message."""

import ast
import os
import sys
from collections.abc import Callable
from typing import Any

from absl import flags

from kerasgroup.errors import UsageError


def literal(text: str) -> Any:
    """Numbers, None, booleans and lists as such; anything else as text."""
    try:
        return ast.literal_eval({"true": "True", "false": "False", "none": "None"}.get(text, text))
    except (SyntaxError, ValueError):
        return text


def given(values: flags.FlagValues) -> dict[str, Any]:
    """The flags that have a value, with each `--set=name=value` as one more."""
    settings = {
        name: value for name, value in values.flag_values_dict().items() if value is not None
    }
    for assignment in settings.pop("set", []):
        name, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set takes name=value; got {assignment!r}.")
        if name in values:
            raise UsageError(f"{name} has a flag of its own: write --{assignment}.")
        settings[name] = literal(text)
    return settings


def run(command: Callable[..., None], values: flags.FlagValues, arguments: list[str]) -> None:
    """Parses `arguments` and calls `command` with the flags as keywords."""
    if {"-h", "-help", "--help"} & set(arguments):
        print(f"{command.__doc__}\n\n{values.get_help(include_special_flags=True).strip()}")
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        if stray := values(["kerasgroup", *arguments])[1:]:
            raise UsageError(f"Unexpected argument {stray[0]!r}. Flags look like --name=value.")
        command(**given(values))
    except (UsageError, flags.Error, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
