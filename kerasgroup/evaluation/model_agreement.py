"""UDR of trained models: the sample that each gives, and their ranking."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kerasgroup import metrics
from kerasgroup.datasets import Source
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import catalogue, targets
from kerasgroup.evaluation.protocol import Settings

if TYPE_CHECKING:
    from kerasgroup.models import PairModel


def of_samples(samples: Sequence[dict[str, np.ndarray]], similarity: str) -> dict[str, Any]:
    """From each model's `mean` codes of the same rows and, if it has one, its `kl`."""
    means = [sample["mean"] for sample in samples]
    kl = [sample.get("kl") for sample in samples]
    return metrics.udr(means, kl, similarity=similarity)


def udr_sample(model: "PairModel", source: Source, settings: Settings) -> dict[str, np.ndarray]:
    """The `mean` codes of rows that are the same for every model, and each latent's `kl`."""
    from kerasgroup import backend
    from kerasgroup.losses import gaussians

    rows = settings.rng("udr").integers(len(source), size=settings.udr_size)
    posterior = model.posterior(source.observations(rows))
    if "log_variance" not in posterior:
        return posterior
    kl = backend.active.infer(gaussians.kl_to_prior, (posterior["mean"], posterior["log_variance"]))
    return {"mean": posterior["mean"], "kl": kl.mean(axis=0)}


def add_udr(scored: list[targets.Target], settings: Settings) -> None:
    """Ranks the runs together, and gives each a `udr` metric that reports its own place."""
    if len({target.origin["data_fingerprint"] for target in scored}) > 1:
        raise UsageError("udr needs one dataset, and these runs have several. Choose with --data.")
    source = scored[0].representation.source
    samples = [udr_sample(target.model, source, settings) for target in scored if target.model]
    ranking = of_samples(samples, settings.udr_similarity)
    shared = {key: ranking[key] for key in ("model_scores", "pairwise")}
    shared["runs"] = [target.origin["run"] for target in scored]
    for target, score in zip(scored, ranking["model_scores"], strict=True):
        target.metrics["udr"] = _already_known({"score": score, **shared})


def _already_known(result: catalogue.Result) -> catalogue.Metric:
    return catalogue.Metric(lambda *_: result, "codes")
