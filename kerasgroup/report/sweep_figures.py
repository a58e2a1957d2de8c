"""The paper's figures, from the rows of one dataset. Those that lack their runs are left out."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from kerasgroup import plots
from kerasgroup.sweeps import selection
from kerasgroup.sweeps.results import Row

Figures = Iterator[tuple[str, Figure]]
SCORES = {
    "dci": "DCI disentanglement",
    "mig": "MIG",
    "beta_vae": "BetaVAE score",
    "factor_vae": "FactorVAE score",
    "modularity": "Modularity",
    "sap": "SAP",
    "mcc": "MCC",
    "r2": "R²",
    "dci_completeness": "DCI completeness",
}
_LOSSES = {
    "selection_loss": "Selection loss",
    "selection_loss_loss": "Training loss",
    "selection_loss_elbo": "ELBO",
}
_TASKS = {
    "downstream": "Downstream accuracy",
    "covariate_shift": "Strong generalisation",
    "fairness": "Unfairness",
    "reasoning": "Reasoning",
}
_LEAST_TO_CORRELATE = 5


def _boxes(
    name: str, rows: Sequence[Row], column: str, title: str, label: Callable[[Row], str]
) -> Figures:
    groups: dict[str, list[float]] = {}
    for row in rows:
        if column in row:
            groups.setdefault(label(row), []).append(row[column])
    if groups:
        yield name, plots.distributions(groups, title)


def _arm(row: Row) -> str:
    return row["arm"]


def _with_k(row: Row) -> str:
    return f"{row['arm']}, k={row['k']}" if "k" in row else row["arm"]


def compared(rows: Sequence[Row]) -> list[Row]:
    """As the paper compares them: selected runs of paired methods, and all of the baselines."""
    return [row for row in rows if row.get("selected") or not row.get("is_paired")]


def _at_usual_k(
    rows: Sequence[Row], usual: str = "random"
) -> tuple[list[Row], Callable[[Row], str]]:
    """The rows of the usual k; if there are none, those of each k, labelled with it."""
    if any(row.get("k") == usual for row in rows):
        return [row for row in rows if row.get("k") in (usual, None)], _arm
    return list(rows), _with_k


def by_method(rows: Sequence[Row]) -> Figures:
    shown, label = _at_usual_k(compared(rows))
    has_scores = any(column in row for row in shown for column in SCORES)
    label_free = {"active_latents": "Active latents", "changed_latents": "Latents changed a pair"}
    for column, title in (SCORES if has_scores else label_free).items():
        yield from _boxes(column, shown, column, title, label)


def against_baselines_chosen_with_labels(rows: Sequence[Row]) -> Figures:
    baselines = [row for row in rows if not row.get("is_paired")]
    paired, label = _at_usual_k([row for row in compared(rows) if row.get("is_paired")])
    for column, rule in (("dci", "dci"), ("downstream", "dci"), ("downstream", "downstream")):
        if chosen := selection.best(baselines, rule):
            title = f"{(SCORES | _TASKS)[column]};\nbaselines selected with labels, by {rule}"
            yield from _boxes(f"{column}_by_{rule}", paired + chosen, column, title, label)


def by_k(rows: Sequence[Row]) -> Figures:
    for index, ((arm,), own) in enumerate(selection.grouped(rows, "arm").items()):
        if len({row.get("k") for row in own}) > 1:
            own = sorted(own, key=lambda row: row["k"].zfill(6))
            title = f"DCI disentanglement of {arm}"
            yield from _boxes(f"k_{index}", own, "dci", title, lambda row: f"k={row['k']}")


def adaptive_against_labelled(rows: Sequence[Row]) -> Figures:
    for labelled in ("gvae", "mlvae"):
        methods = {labelled, f"ada_{labelled}"}
        own = [row for row in rows if row["method"] in methods and row.get("k") in ("1", "random")]
        if {row["method"] for row in own} == methods:
            own.sort(key=lambda row: row["k"])
            yield from _boxes(f"labelled_{labelled}", own, "dci", SCORES["dci"], _with_k)


def rank_correlation(rows: Sequence[Row], first: str, second: str) -> float:
    pairs = np.array([(row[first], row[second]) for row in rows if first in row and second in row])
    if len(pairs) < _LEAST_TO_CORRELATE or not np.ptp(pairs, axis=0).all():
        return np.nan
    return float(stats.spearmanr(pairs).statistic)


def _correlations(
    name: str, rows: Sequence[Row], down: dict[str, str], across: dict[str, str], title: str
) -> Figures:
    matrix = np.array([[rank_correlation(rows, a, b) for b in across] for a in down])
    if (known := np.isfinite(matrix)).any():
        kept_rows = known.any(axis=1)
        kept_columns = known.any(axis=0)
        down_names = np.array(list(down.values()))[kept_rows].tolist()
        across_names = np.array(list(across.values()))[kept_columns].tolist()
        shown = matrix[kept_rows][:, kept_columns]
        yield name, plots.heat_map(shown, down_names, across_names, title, signed=True)


def correlations(rows: Sequence[Row]) -> Figures:
    # Losses are comparable within a method, and the paper selects only for the adaptive ones.
    paired = [
        row for row in rows if row.get("is_paired") and row["method"] not in ("gvae", "mlvae")
    ]
    for index, ((arm,), own) in enumerate(selection.grouped(paired, "arm").items()):
        columns = dict.fromkeys(column for row in own for column in row)
        sizes = {
            column: ("GBT" if "boosted" in column else "LR") + column.rpartition("_")[2]
            for column in columns
            if column.startswith("downstream_")
        }
        steps = {c: c.rpartition("_")[2] for c in columns if c.startswith("reasoning_step_")}
        measures = {"selection_loss": _LOSSES["selection_loss"]} | SCORES
        for kind, down, across in (
            ("scores", _LOSSES, SCORES),
            ("tasks", measures, _TASKS),
            ("downstream accuracy", measures, sizes),
            ("reasoning, by step", measures, steps),
        ):
            name = f"correlation_{index}_{kind[:5]}"
            title = f"{arm}: against {kind}"
            yield from _correlations(name, own, down, across, title)


def generalisation(rows: Sequence[Row]) -> Figures:
    scored = [row for row in rows if "covariate_shift" in row]
    groups = {
        f"{arm}, {kind}": [row[column] for row in own]
        for (arm,), own in selection.grouped(scored, "arm").items()
        for kind, column in (
            ("ordinary", "covariate_shift_mean_test_accuracy"),
            ("strong", "covariate_shift"),
        )
    }
    if groups:
        prior = scored[0]["covariate_shift_prior_accuracy"]
        yield "generalisation", plots.distributions(groups, "Test accuracy", prior)


def tasks(rows: Sequence[Row]) -> Figures:
    for column, usual in (("downstream", "random"), ("fairness", "1"), ("reasoning", "random")):
        shown, label = _at_usual_k(compared(rows), usual)
        title = _TASKS[column] + (" (lower is better)" if column == "fairness" else "")
        if column == "fairness":
            baselines = [row for row in shown if not row.get("is_paired")]
            if chosen := selection.best(baselines, "downstream"):
                shown = [row for row in shown if row.get("is_paired")] + chosen
                title += ";\nbaselines selected with labels, by downstream"
        yield from _boxes(column, shown, column, title, label)


# Each with its heading and its explanation.
GROUPS = {
    by_method: ("Scores by method", "At random k, where that was run."),
    against_baselines_chosen_with_labels: (
        "Against baselines selected with labels",
        "The paired methods are still selected without labels.",
    ),
    by_k: ("By the number of changed factors", "All runs, with no selection."),
    adaptive_against_labelled: (
        "Adaptive against labelled",
        "All runs. The labelled models are told one changed factor, too little at random k.",
    ),
    correlations: ("Rank correlations", "Spearman's, across all of a method's runs."),
    generalisation: (
        "Ordinary against strong generalisation",
        "All runs. Strong accuracy is under a shift of another factor; the dotted line is chance.",
    ),
    tasks: ("Tasks", "At random k, and for unfairness at k=1, where those were run."),
}
