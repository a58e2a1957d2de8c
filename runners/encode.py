import sys
from typing import Any

import kerasgroup
from kerasgroup.runners import common

FLAGS = common.Flags()
FLAGS.text("run", "A finished run folder.", required=True)
FLAGS.text("data", "What to encode; by default the run's own data.")
FLAGS.excerpt()
FLAGS.text("out", "An .npz or .csv file.", required=True)


def command(**given: Any) -> None:
    """Writes the code of each observation."""
    codes = kerasgroup.workflows.encode(**given)
    print(f"Wrote {len(codes):,} codes to {given['out']}")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
