"""`demo`: the whole job on built-in data."""

from pathlib import Path

from kerasgroup.files import PathLike
from kerasgroup.workflows.scoring import Scores, evaluate
from kerasgroup.workflows.training import train


def demo(out: PathLike = "runs/demo", steps: int | None = None) -> Scores:
    """Trains, exports and scores Ada-GVAE on `rooms`."""
    run = train("rooms", Path(out), preset="fast", k=1, steps=steps or 1500)
    scores = evaluate(run, metrics=["dci", "mig", "selection_loss"], loss_batches=50, show=print)
    print(f"See what each latent does in {run.path / 'traversals.png'}")
    return scores
