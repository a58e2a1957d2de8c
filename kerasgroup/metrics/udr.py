"""Unsupervised disentanglement ranking (Duan et al., 2020): do models agree with each other?"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.linear_model import Lasso

from kerasgroup.errors import UsageError, check_choice
from kerasgroup.metrics.validation import check_table, standardise

_INFORMATIVE = 0.01


def _lasso(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    weights = Lasso(alpha=0.1).fit(inputs, targets).coef_
    return np.abs(weights).reshape(targets.shape[1], inputs.shape[1]).T


def _spearman(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    left, right = (
        standardise(r, r) for r in (rankdata(each, axis=0) for each in (inputs, targets))
    )
    return np.abs(left.T @ right) / len(left)


_SIMILARITIES = {"lasso": _lasso, "spearman": _spearman}


def _one_to_one(similarity: np.ndarray) -> float:
    if not similarity.size:
        return 0.0
    both_ways = [
        np.mean(matrix.max(axis=0) ** 2 / np.where(matrix.any(axis=0), matrix.sum(axis=0), 1))
        for matrix in (similarity, similarity.T)
    ]
    return float(np.mean(both_ways))


def udr(
    codes: Sequence[Any], kl: Sequence[Any] | None = None, *, similarity: str = "lasso"
) -> dict[str, Any]:
    """Scores each model by how nearly its latents match each other model's, one to one.

    Args:
        codes: for each of two or more models, (samples, latents) for the same observations.
        kl: for each model, each latent's mean KL to the prior. Latents at or below 0.01 are
            left out. Where it is None, the variance of the code stands in.
        similarity: "lasso" or "spearman".

    Returns:
        `model_scores`, their mean as `score`, `pairwise` (models, models), and `similarities`
        (models, models, latents, latents).
    """
    check_choice("similarity", similarity, _SIMILARITIES)
    tables = [check_table(f"codes[{index}]", each) for index, each in enumerate(codes)]
    if len(tables) < 2 or len({table.shape for table in tables}) > 1:
        raise UsageError(
            "udr needs codes of one shape from two or more models; "
            f"got {[table.shape for table in tables]}."
        )
    models = len(tables)
    latents = tables[0].shape[1]
    if kl is not None and len(kl) != models:
        raise UsageError(f"Got codes from {models} models and kl from {len(kl)}.")
    informative = []
    for table, given in zip(tables, [None] * models if kl is None else kl, strict=True):
        if given is not None and (np.shape(given) != (latents,) or not np.isfinite(given).all()):
            raise UsageError(f"kl must hold {latents} finite values for each model.")
        informative.append(np.asarray(table.var(axis=0) if given is None else given) > _INFORMATIVE)
    scaled = [standardise(t, t) * keep for t, keep in zip(tables, informative, strict=True)]
    similarities = np.zeros((models, models, latents, latents))
    pairwise = np.zeros((models, models))
    for a, b in itertools.permutations(range(models), 2):
        similarities[a, b] = _SIMILARITIES[similarity](scaled[a], scaled[b])
        pairwise[a, b] = _one_to_one(similarities[a, b][np.ix_(informative[a], informative[b])])
    scores = [float(np.median(np.delete(pairwise[:, b], b))) for b in range(models)]
    return {
        "score": float(np.mean(scores)),
        "model_scores": scores,
        "pairwise": pairwise.tolist(),
        "similarities": similarities.tolist(),
    }
