import sys
from typing import Any

from absl import flags

import kerasgroup
from kerasgroup.runners import common

FLAGS = flags.FlagValues()
flags.DEFINE_string(
    "out", None, "The folder for the runs; runs/demo by default.", flag_values=FLAGS
)
flags.DEFINE_integer(
    "steps", None, "Updates for each model, for a shorter or longer demo.", flag_values=FLAGS
)


def command(**given: Any) -> None:
    """Trains, exports and scores models on built-in data, with no download."""
    kerasgroup.workflows.demo(**given)


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
