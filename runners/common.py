"""What the commands share: flags, `--set`, and turning a user's mistake into a short message."""

import ast
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from absl import flags

from kerasgroup import methods
from kerasgroup.errors import UsageError
from kerasgroup.utils import environment

DATA_HELP = (
    "rooms, sprites, glide; a benchmark (dsprites, cars3d, smallnorb, shapes3d, mpi3d_toy, "
    "mpi3d_realistic, mpi3d_real, mpi3d_complex); or a video, folder, CSV, .npz, .npy or HDF5 file."
)
METHODS_HELP = f"Choose from {', '.join(methods.CLASSES)}, or module:Class."


class Flags:
    """One command's absl flags. None has a default, so the workflow's own defaults hold."""

    def __init__(self) -> None:
        self.values = flags.FlagValues()

    def _define(self, define: Any, name: str, help: str, required: bool = False) -> None:
        define(name, None, help, flag_values=self.values, required=required)

    text = functools.partialmethod(_define, flags.DEFINE_string)
    integer = functools.partialmethod(_define, flags.DEFINE_integer)
    number = functools.partialmethod(_define, flags.DEFINE_float)
    switch = functools.partialmethod(_define, flags.DEFINE_bool)
    names = functools.partialmethod(_define, flags.DEFINE_list)
    repeated = functools.partialmethod(_define, flags.DEFINE_multi_string)

    def other_settings(self) -> None:
        self.repeated("set", "name=value, for any other setting.")

    def reading(self) -> None:
        self.text("image_size", "For your own pictures: a side (64 for files), or HEIGHTxWIDTH.")
        self.text("crop", "For videos and image files: X,Y,WIDTH,HEIGHT in pixels.")
        self.excerpt()

    def excerpt(self) -> None:
        self.text("start", "For videos: where to start, as seconds or as 1:30.")
        self.text("end", "For videos: where to stop.")
        self.number("fps", "For videos: the most frames to keep of each second.")
        self.names("columns", "For tables of numbers: the channels, by title or as in acc_*.")
        self.names("missing", "For tables of numbers: values that mean missing, such as -200.")

    def labels(self) -> None:
        self.text("labels", "A CSV file: a column seconds, frame or file, and one for each label.")

    def pairing(self) -> None:
        self.text("k", "With labels: how many factors a pair redraws, or random (the default).")
        self.text("sampler", "With labels: paper (k factors) or reference (1 or k, by a coin).")
        self.text("gap", "For frames: how far apart a pair is. 1, or auto as for sparse_motion.")
        self.reading()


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
    for name in ("k", "gap"):
        if isinstance(settings.get(name), str):
            settings[name] = literal(settings[name])
    return settings


def run(command: Callable[..., None], defined: Flags, arguments: list[str]) -> None:
    """Parses `arguments` and calls `command` with the flags as keywords."""
    values = defined.values
    if {"-h", "-help", "--help"} & set(arguments):
        print(f"{command.__doc__}\n\n{values.get_help(include_special_flags=True).strip()}")
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    environment.claim_process()
    try:
        if stray := values(["kerasgroup", *arguments])[1:]:
            raise UsageError(f"Unexpected argument {stray[0]!r}. Flags look like --name=value.")
        command(**given(values))
    except (UsageError, flags.Error, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
