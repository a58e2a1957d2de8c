import sys
from typing import Any

import kerasgroup
from kerasgroup.runners import common

FLAGS = common.Flags()
FLAGS.text("data", "A benchmark's name, or your own data to decode ahead of time.", required=True)
FLAGS.text("source", "The publisher's file, or its folder, in place of a download.")
FLAGS.switch("allow_unverified", "Accept a --source that is not known to be the published data.")
FLAGS.reading()


def command(**given: Any) -> None:
    """Builds a benchmark dataset, from its publisher or from local files."""
    from kerasgroup.datasets import description

    source = kerasgroup.workflows.prepare(**given)
    print(*description.summary(source), *description.warnings(source), sep="\n")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
