import sys
from typing import Any

from absl import flags

import kerasgroup
from kerasgroup.runners import common

FLAGS = flags.FlagValues()
flags.DEFINE_string("data", None, "rooms, sprites, or a labelled .npz file.", flag_values=FLAGS)
flags.DEFINE_string("out", None, "The run folder.", flag_values=FLAGS)
flags.DEFINE_string(
    "method",
    None,
    "ada_gvae (the default), ada_mlvae, gvae, mlvae, sparse_contrastive, or module:Class.",
    flag_values=FLAGS,
)
flags.DEFINE_string(
    "preset",
    None,
    "paper (the default for the paper's methods), reference or fast.",
    flag_values=FLAGS,
)
flags.DEFINE_string(
    "k", None, "How many factors a pair redraws, or random (the default).", flag_values=FLAGS
)
flags.DEFINE_string(
    "sampler", None, "paper (k factors) or reference (1 or k, by a coin).", flag_values=FLAGS
)
flags.DEFINE_integer("steps", None, "Updates in all; the preset has a default.", flag_values=FLAGS)
flags.DEFINE_integer("batch_size", None, "Pairs a step.", flag_values=FLAGS)
flags.DEFINE_float("beta", None, "The weight of the KL term.", flag_values=FLAGS)
flags.DEFINE_integer("latent_dim", None, "The number of latents.", flag_values=FLAGS)
flags.DEFINE_float("learning_rate", None, "The optimiser's rate.", flag_values=FLAGS)
flags.DEFINE_integer(
    "seed", None, "Decides the weights, the pairs and the noise.", flag_values=FLAGS
)
flags.DEFINE_string("backend", None, "tensorflow, jax or torch.", flag_values=FLAGS)
flags.DEFINE_integer("checkpoint_every", None, "Steps between checkpoints.", flag_values=FLAGS)
flags.DEFINE_multi_string("set", None, "name=value, for any other setting.", flag_values=FLAGS)
flags.mark_flags_as_required(["data", "out"], FLAGS)


def command(**given: Any) -> None:
    """Trains a model into a run folder. The same command resumes; a larger --steps extends."""
    if "k" in given:
        given["k"] = common.literal(given["k"])
    run = kerasgroup.workflows.train(**given)
    print(f"The model is in {run.path}. Score it with: kerasgroup evaluate --run={run.path}")


if __name__ == "__main__":
    common.run(command, FLAGS, sys.argv[1:])
