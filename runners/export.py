import sys
from typing import Any

import kerasgroup
from kerasgroup.runners import common

FLAGS = common.Flags()
FLAGS.text("run", "A finished run folder.", required=True)
FLAGS.text("out", "A folder of versions, or an .onnx file; by default within the run.")
FLAGS.text("format", "saved_model (the default) or onnx.")


def command(**given: Any) -> None:
    """Writes a run's model as a SavedModel for TensorFlow Serving, or as an ONNX file."""
    print(f"Wrote {kerasgroup.workflows.export(**given)}")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
