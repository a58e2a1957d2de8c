"""`kerasgroup.evaluate`: scores for any function from observations to codes."""

import sys
from collections.abc import Sequence
from typing import Any

from kerasgroup import datasets
from kerasgroup.evaluation import catalogue
from kerasgroup.evaluation.protocol import Settings
from kerasgroup.evaluation.representation import Representation


def evaluate(
    encode: Any, source: Any = None, metrics: str | Sequence[str] | None = None, **settings: Any
) -> dict[str, catalogue.Result]:
    """Scores a representation with the paper's protocols.

    If a metric fails or is interrupted, the exception's `scores` holds the finished ones.

    Args:
        encode: a function from a batch of observations to codes; or an array of codes.
        source: anything that `datasets.load` takes; for an array of codes, their factors.
        metrics: names; by default those of the paper's six scores that the data allows, and for
            quantities `mcc` and `r2`.
        settings: `seed`, `booster`, sample sizes and so on; see `evaluation.Settings`.

    Returns:
        A dict for each metric, with its headline under `score`.
    """
    chosen = Settings.create(**settings)
    if callable(encode):
        data = Representation(encode, datasets.load(source))
    else:
        data = Representation.from_arrays(encode, source)
    wanted = None if metrics is None else catalogue.read_names(metrics, list(catalogue.METRICS))
    names, left_out = catalogue.choose(data, wanted, chosen)
    for name, why in left_out.items():
        print(f"Left out {name}: {why}.", file=sys.stderr)
    scores: dict[str, catalogue.Result] = {}
    try:
        for name, result in catalogue.compute(data, names, chosen):
            scores[name] = result
    except BaseException as error:
        error.scores = scores  # type: ignore[attr-defined]
        if scores:
            error.add_note(f"Finished scores are in this error's `scores`: {', '.join(scores)}.")
        raise
    return scores
