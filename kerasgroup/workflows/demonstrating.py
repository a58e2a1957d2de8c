"""`demo`: the whole job on built-in data: a grid of pictures, and a recording."""

from pathlib import Path
from typing import Any

from kerasgroup.evaluation.targets import Scores
from kerasgroup.utils.files import PathLike
from kerasgroup.workflows.evaluating import evaluate
from kerasgroup.workflows.training import train

_METHODS = ("sparse_contrastive", "ada_gvae")
_STEPS = 1500


def demo(out: PathLike = "runs/demo", steps: int | None = None) -> dict[str, Scores]:
    """Trains, exports and scores two methods on `rooms` and one on `glide`.

    Returns:
        The scores by method.
    """
    length: dict[str, Any] = {} if steps is None else {"steps": steps}
    verdict: list[str] = []
    recording = train("glide", Path(out, "sparse_motion"), show=verdict.append, **length)
    unseen = evaluate(recording, data="glide:seed=1", metrics=["mcc", "r2"])
    results = {}
    for method in _METHODS:
        folder = Path(out, method)
        options = {"preset": "fast", "sampler": "reference", "steps": _STEPS, **length}
        run = train("rooms", folder, method=method, **options)
        results[method] = evaluate(run, metrics=["dci", "mig"])
    print(f"\n{'On rooms':<20}{'DCI':>6}{'MIG':>7}{'Informativeness':>17}  Report")
    for method, scores in results.items():
        dci = scores["dci"]
        mig = scores["mig"]
        print(
            f"{method:<20}{dci['score']:6.3f}{mig['score']:7.3f}{dci['informativeness']:17.3f}"
            f"  {Path(out, method, 'report.html')}"
        )
    print(f"\n{'On unseen glide':<20}{'MCC':>6}{'R²':>7}  Report")
    mcc = unseen["mcc"]["score"]
    r2 = unseen["r2"]["score"]
    print(f"{'sparse_motion':<20}{mcc:6.3f}{r2:7.3f}  {recording.report_file}", *verdict, sep="\n")
    return results | {"sparse_motion": unseen}
