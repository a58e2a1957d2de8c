"""`demo`: the whole job on built-in data, with the best method beside Ada-GVAE."""

from pathlib import Path

from kerasgroup.files import PathLike
from kerasgroup.workflows.scoring import Scores, evaluate
from kerasgroup.workflows.training import train

_METHODS = ("sparse_contrastive", "ada_gvae")


def demo(out: PathLike = "runs/demo", steps: int = 1500) -> dict[str, Scores]:
    """Trains, exports and scores both methods on `rooms`, and returns the scores by method."""
    results = {}
    for method in _METHODS:
        folder = Path(out, method)
        run = train("rooms", folder, method=method, preset="fast", sampler="reference", steps=steps)
        results[method] = evaluate(run, metrics=["dci", "mig"])
    print(f"\n{'Method':<20}{'DCI':>6}{'MIG':>7}{'Informativeness':>17}  Report")
    for method, scores in results.items():
        dci, mig = scores["dci"], scores["mig"]
        print(
            f"{method:<20}{dci['score']:6.3f}{mig['score']:7.3f}{dci['informativeness']:17.3f}"
            f"  {Path(out, method, 'report.html')}"
        )
    return results
