import sys
from typing import Any

from absl import flags

import kerasgroup
from kerasgroup.runners import common

FLAGS = flags.FlagValues()
flags.DEFINE_string("run", None, "A finished run folder.", flag_values=FLAGS)
flags.DEFINE_string(
    "data", None, "What to encode; by default the run's own data.", flag_values=FLAGS
)
flags.DEFINE_string("out", None, "An .npz or .csv file.", flag_values=FLAGS)
flags.mark_flags_as_required(["run", "out"], FLAGS)


def command(**given: Any) -> None:
    """Writes the code of each observation."""
    codes = kerasgroup.workflows.encode(**given)
    print(f"Wrote {len(codes):,} codes to {given['out']}")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
