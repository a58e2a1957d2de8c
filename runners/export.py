import sys
from typing import Any

import kerasgroup
from kerasgroup.runners import common

FLAGS = common.Flags()
FLAGS.text("run", "A finished run folder.", required=True)
FLAGS.text("out", "The folder of versions; by default the run's saved_model.")


def command(**given: Any) -> None:
    """Writes a run's model as a SavedModel, in TensorFlow Serving's numbered layout."""
    print(f"Wrote {kerasgroup.workflows.export(**given)}")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
