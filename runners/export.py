import sys
from typing import Any

from absl import flags

import kerasgroup
from kerasgroup.runners import common

FLAGS = flags.FlagValues()
flags.DEFINE_string("run", None, "A finished run folder.", flag_values=FLAGS)
flags.DEFINE_string(
    "out", None, "The folder of versions; by default the run's saved_model.", flag_values=FLAGS
)
flags.mark_flags_as_required(["run"], FLAGS)


def command(**given: Any) -> None:
    """Writes a run's model as a SavedModel, in TensorFlow Serving's numbered layout."""
    print(f"Wrote {kerasgroup.workflows.export(**given)}")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
