import sys
from typing import Any

import kerasgroup
from kerasgroup.runners import common

FLAGS = common.Flags()
FLAGS.text("run", "A finished run folder.")
FLAGS.text("sweep", "A sweep's folder.")
FLAGS.text("data", "For --run: its data, if that has moved.")


def command(**given: Any) -> None:
    """Writes one self-contained HTML page, and its figures as files."""
    print(f"Wrote {kerasgroup.workflows.report(**given)}")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
