"""Choosing the value of a method's tuned setting."""

import collections
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.evaluation import model_agreement
from kerasgroup.sweeps import results
from kerasgroup.sweeps.results import Row

# For each rule: its column, and whether more is better.
RULES = {
    "loss": ("selection_loss", False),
    "udr": ("udr", True),
    "dci": ("dci", True),
    "downstream": ("downstream", True),
}
NEED_LABELS = ("dci", "downstream")
# Runs that agree in these differ only in the tuned setting and the seed.
CELL = ("data", "method", "preset", "k", "variation", "steps")


def grouped(rows: Iterable[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    groups = collections.defaultdict(list)
    for row in rows:
        groups[tuple(row.get(column) for column in columns)].append(row)
    return groups


def best(rows: Iterable[Row], rule: str) -> list[Row]:
    """The best scored run of each dataset, method, k and seed."""
    column, more_is_better = RULES[rule]
    choose = max if more_is_better else min
    groups = grouped((row for row in rows if row.get(column) is not None), *CELL, "seed")
    return [choose(group, key=lambda row: row[column]) for group in groups.values()]


def add_udr(sweep: Path, rows: Sequence[Row], similarity: str) -> None:
    """Scores each run by its agreement with the other seeds of its settings."""
    for seeds in grouped(rows, *CELL, "value").values():
        if len(seeds) > 1:
            samples = [dict(np.load(sweep / row["run"] / results.CODES)) for row in seeds]
            ranking = model_agreement.of_samples(samples, similarity)
            for row, score in zip(seeds, ranking["model_scores"], strict=True):
                row["udr"] = score


def mark(sweep: Path, rows: Sequence[Row], rule: str, similarity: str = "lasso") -> None:
    """Fills in `selected` and `selected_by`. Labels may choose only among unpaired baselines."""
    done = [row for row in rows if row["status"] == "done"]
    if rule == "udr":
        add_udr(sweep, done, similarity)
    for (is_paired,), members in grouped(done, "is_paired").items():
        own = "loss" if is_paired and rule in NEED_LABELS else rule
        chosen = set(map(id, best(members, own)))
        for row in members:
            row["selected"] = id(row) in chosen
            row["selected_by"] = f"{own} (uses labels)" if own in NEED_LABELS else own
