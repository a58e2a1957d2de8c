"""Label-free scores that need a run's whole model, on pairs that it was not trained on."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from kerasgroup import datasets
from kerasgroup.datasets.pairing import samplers, streams
from kerasgroup.errors import UsageError
from kerasgroup.evaluation import Settings, catalogue
from kerasgroup.utils import progress

if TYPE_CHECKING:
    from kerasgroup.models import PairModel

NAMES = ("selection_loss", "active_latents", "changed_latents")
_SAMPLED_PAIRS = 2000
_SAMPLED_VALUES = 1 << 28
# Further passes over a table of pairs would only average out sampling noise.
_PASSES = 4
_SPARSE_SHARE = 0.55


def create(
    model: "PairModel", source: datasets.Source, trained: dict[str, Any]
) -> dict[str, catalogue.Metric]:
    """`trained` holds the run's settings. Pairs are like its own, but the same for every seed."""
    options = samplers.usable(source, trained)

    @functools.cache
    def pairs(seed: int) -> streams.PairBatches:
        size = trained["batch_size"]
        return streams.batches(
            source, **options, window=model.window, batch_size=size, seed=seed, held_out=True
        )

    def obstacle() -> str | None:
        try:
            pairs(0)
        except UsageError as error:
            return str(error).rstrip(".")
        return None

    def metric(compute: Any, is_default: bool) -> catalogue.Metric:
        return catalogue.Metric(
            lambda _, settings, rng: compute(model, pairs(settings.seed), settings),
            obstacle,
            is_default,
        )

    has_labels = bool(source.factor_names)
    return {
        "selection_loss": metric(_losses, True),
        "active_latents": metric(_active_latents, not has_labels),
        "changed_latents": metric(_changed_latents, not has_labels),
    }


def _batch_count(pairs: streams.PairBatches, wanted: int) -> int:
    if not isinstance(sampler := pairs.sampler, samplers.HeldOutSampler):
        return wanted
    return min(wanted, _PASSES * len(sampler.table.rows) // sampler.batch_size)


def _losses(model: "PairModel", pairs: streams.PairBatches, settings: Settings) -> catalogue.Result:
    import keras

    from kerasgroup import backend

    count = _batch_count(pairs, settings.loss_batches)
    stream = backend.active.stream(pairs.between(streams.FRESH_STEP))
    with progress.bar("Losses", count, "batch", leave=False) as bar:
        advance = keras.callbacks.LambdaCallback(on_test_batch_end=lambda *_, **__: bar.update())
        losses = model.mean_losses(stream, count, callbacks=[advance])
    return {"score": losses[model.selected_by], **losses}


def _sample(pairs: streams.PairBatches) -> tuple[np.ndarray, np.ndarray]:
    wanted = min(_SAMPLED_PAIRS, _SAMPLED_VALUES // pairs.preprocessing.size)
    count = _batch_count(pairs, -(-wanted // pairs.sampler.batch_size))
    batches = [pairs.at(streams.FRESH_STEP + step) for step in range(count)]
    first, second = (np.concatenate([b[half] for b in batches]) for half in ("first", "second"))
    return first, second


def _active_latents(model: "PairModel", pairs: streams.PairBatches, _: Any) -> catalogue.Result:
    active = model.active_latents(_sample(pairs)[0])
    return {"score": len(active), "latents": active.tolist()}


def _changed_latents(model: "PairModel", pairs: streams.PairBatches, _: Any) -> catalogue.Result:
    changes = model.changed(*_sample(pairs))
    shares = np.bincount(changes.counts, minlength=model.latent_dim + 1) / len(changes.counts)
    return {
        "score": float(changes.counts.mean()),
        "share_of_pairs_by_count": shares.tolist(),
        "per_latent": changes.mask.mean(axis=0).tolist(),
    }


def advice(scores: dict[str, catalogue.Result]) -> str | None:
    """Whether the pairs are sparse enough, if both counts were measured."""
    if not {"active_latents", "changed_latents"} <= scores.keys():
        return None
    active, changed = (scores[f"{kind}_latents"]["score"] for kind in ("active", "changed"))
    found = f"A pair changes {changed:.1f} of {active} active latents on average"
    if changed > _SPARSE_SHARE * active:
        return f"{found}, which is not sparse, so latents may mix factors."
    if changed < 0.3:
        return f"{found}: most differ too little for this model."
    return f"{found}, which is sparse."
