import sys
from typing import Any

import kerasgroup
from kerasgroup.runners import common

FLAGS = common.Flags()
FLAGS.text("data", common.DATA_HELP, required=True)
FLAGS.text("out", "The run folder.", required=True)
FLAGS.text(
    "method", f"By default sparse_motion for a sequence, else ada_gvae. {common.METHODS_HELP}"
)
FLAGS.text("preset", "paper (the default for the paper's methods), reference or fast.")
FLAGS.text("init_from", "A finished run to start from. Its latents keep their order and meaning.")
FLAGS.pairing()
FLAGS.integer("steps", "Updates in all; the preset has a default.")
FLAGS.integer("batch_size", "Pairs a step, over all devices.")
FLAGS.number("beta", "The weight of the KL term.")
FLAGS.integer("latent_dim", "The number of latents.")
FLAGS.number("learning_rate", "The optimiser's rate.")
FLAGS.integer("seed", "Decides the weights, the pairs and the noise.")
FLAGS.text("backend", "tensorflow, jax or torch.")
FLAGS.integer("devices", "How many GPUs, by default all; without any, logical CPU devices.")
FLAGS.integer("checkpoint_every", "Steps between checkpoints.")
FLAGS.other_settings()


def command(**given: Any) -> None:
    """Trains a model into a run folder. The same command resumes; a larger --steps extends."""
    verdict: list[str] = []
    run = kerasgroup.workflows.train(**given, show=verdict.append, owns_process=True)
    print(f"The model is in {run.path}. Score it with: kerasgroup evaluate --run={run.path}")
    print(f"See it in {run.report_file}", *verdict, sep="\n")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
