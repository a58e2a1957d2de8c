"""As `inspect.py`, this would hide the standard module from `python runners/train.py`."""

import sys
from typing import Any

import kerasgroup
from kerasgroup.runners import common

FLAGS = common.Flags()
FLAGS.text("data", common.DATA_HELP, required=True)
FLAGS.text("out", "A .png, .svg or .pdf file for sample pairs; pairs.png by default.")
FLAGS.pairing()
FLAGS.integer("seed", "Decides the sample.")


def command(out: str = "pairs.png", **given: Any) -> None:
    """Says what was read, and draws sample pairs."""
    print(*kerasgroup.workflows.inspect(out=out, **given), sep="\n")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
