import sys
from typing import Any

import kerasgroup
from kerasgroup.runners import common

FLAGS = common.Flags()
FLAGS.text("run", "A finished run folder.", required=True)
FLAGS.text("data", "A recording; by default the run's own.")
FLAGS.labels()
FLAGS.excerpt()
FLAGS.text("out", "A folder for signals.csv, events.csv and signals.html.", required=True)


def command(**given: Any) -> None:
    """Shows a recording's latents over time, finds their events, and names them from labels."""
    print(f"See them in {kerasgroup.workflows.signals(**given)}")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
