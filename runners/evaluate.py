import sys
from typing import Any

from absl import flags

import kerasgroup
from kerasgroup.runners import common

FLAGS = flags.FlagValues()
flags.DEFINE_multi_string(
    "run", None, "A finished run folder; repeat the flag for udr.", flag_values=FLAGS
)
flags.DEFINE_string(
    "saved_model", None, "A SavedModel from uint8 `images` to `mean`.", flag_values=FLAGS
)
flags.DEFINE_string("codes", None, "An .npz file of codes and factors.", flag_values=FLAGS)
flags.DEFINE_string("data", None, "Labelled data; by default the run's own.", flag_values=FLAGS)
flags.DEFINE_list(
    "metrics", None, "Names with commas; by default the paper's six scores.", flag_values=FLAGS
)
flags.DEFINE_string(
    "out", None, "A JSON file; by default the run's scores.json.", flag_values=FLAGS
)
flags.DEFINE_integer("seed", None, "Decides every sample.", flag_values=FLAGS)
flags.DEFINE_string("booster", None, "fast (the default) or sklearn.", flag_values=FLAGS)
flags.DEFINE_multi_string("set", None, "name=value, for any other setting.", flag_values=FLAGS)


def command(**given: Any) -> None:
    """Scores a run, a SavedModel or a file of codes."""
    kerasgroup.workflows.evaluate(**given, show=print)


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
