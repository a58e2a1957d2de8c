import sys
from typing import Any

import kerasgroup
from kerasgroup.runners import common

FLAGS = common.Flags()
FLAGS.repeated("run", "A finished run folder; repeat the flag for udr.")
FLAGS.text("saved_model", "A SavedModel from uint8 `images` to `mean`.")
FLAGS.text("codes", "An .npz or .csv file of codes, with any factors.")
FLAGS.text("data", "What to score on; by default the run's own data.")
FLAGS.labels()
FLAGS.names("metrics", "Names with commas; by default those that suit the data.")
FLAGS.text("out", "A JSON file; by default the run's scores.json.")
FLAGS.integer("seed", "Decides every sample.")
FLAGS.text("booster", "fast (the default) or sklearn.")
FLAGS.other_settings()


def command(**given: Any) -> None:
    """Scores a run, a SavedModel or a file of codes."""
    kerasgroup.workflows.evaluate(**given, show=print)


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
