import sys
from typing import Any

import kerasgroup
from kerasgroup.runners import common

FLAGS = common.Flags()
FLAGS.text("out", "The folder for the runs; runs/demo by default.")
FLAGS.integer("steps", "Updates for each model, for a shorter or longer demo.")


def command(**given: Any) -> None:
    """Trains, exports and scores models on built-in data, with no download."""
    kerasgroup.workflows.demo(**given)


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
