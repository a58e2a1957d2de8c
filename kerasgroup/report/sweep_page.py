"""A sweep's page, from its `results.csv`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kerasgroup.report import page, sweep_figures
from kerasgroup.report.page import Section
from kerasgroup.sweeps import plans, published, results, selection
from kerasgroup.sweeps.results import Row
from kerasgroup.utils import files

_MOST_FAILURES = 50
_CONDITIONS = ("preset", "variation", "steps", "booster")


def _name_arms(rows: Sequence[Row]) -> None:
    """An arm is a method, with whatever else keeps its runs from being pooled."""
    for (method,), own in selection.grouped(rows, "method").items():
        varying = [name for name in _CONDITIONS if len({row.get(name) for row in own}) > 1]
        for row in own:
            values = (
                f"{row[n]:,.0f} steps" if n == "steps" else row[n] for n in varying if n in row
            )
            row["arm"] = ", ".join([method, *values])


def _medians(rows: Sequence[Row]) -> list[list[str]]:
    shown = ("mcc", "r2", *published.SCORES, "selection_loss")
    scores = [score for score in shown if any(score in row for row in rows)]
    scores.sort(key=lambda score: score not in ("dci", "mig"))
    table = [["Method", *scores]]
    for (arm, k), own in selection.grouped(sweep_figures.compared(rows), "arm", "k").items():
        first = own[0]
        cells = []
        papers = published.medians(first) or {}
        for score in scores:
            cell = ""
            if values := [row[score] for row in own if score in row]:
                low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
                digits = 1 if median > 100 else 3
                cell = f"{median:.{digits}f}\n{low:.{digits}f} to {high:.{digits}f}"
            cells.append(cell + (f"\npaper {papers[score]:.3f}" if score in papers else ""))
        rule = first.get("selected_by") if first.get("is_paired") else None
        conditions = [
            arm + (f", k={k}" if k else ""),
            f"{first.get('preset')}, {first.get('steps', 0):,.0f} steps",
            f"{first.get('booster')} booster",
            f"{len(own):,} runs, " + (f"selected by {rule}" if rule else "unselected"),
        ]
        table.append(["\n".join(conditions), *cells])
    return table


def _of_dataset(name: str, rows: list[Row], figures: Path) -> list[Section]:
    _name_arms(rows)
    text = ["Medians, and under each its quartiles."]
    if any(map(published.medians, rows)):
        text.append("The paper's medians came from scikit-learn's booster.")
    else:
        text.append(
            "No published figure is shown: that needs a verified benchmark, the reference preset "
            "at full length, and random k."
        )
    sections = [Section(name, text, table=_medians(rows))]
    for draw, (title, explanation) in sweep_figures.GROUPS.items():
        images = [page.save(figure, figures / f"{file}.svg") for file, figure in draw(rows)]
        sections.append(Section(title, [explanation], images, level=3))
    return sections


def write(sweep: Path) -> Path:
    rows = results.read_table(sweep)
    path = sweep / "report.html"
    if not results.is_sweep(sweep):
        files.check_replaceable(path, page.is_ours, "report")
    done = [row for row in rows if row["status"] == "done"]
    failed = [row for row in rows if row["status"] != "done"]
    introduction = [
        f"{len(done):,} runs are finished, and {len(failed):,} failed.",
        "Unless a figure says otherwise, a paired method shows its selected run for each k and "
        "seed, and an unpaired baseline shows all of its runs, as in the paper. A box spans the "
        "quartiles, and its whiskers the range.",
    ]
    sections = [Section("", introduction)]
    for (name,), own in selection.grouped(done, "data").items():
        sections += _of_dataset(name, own, sweep / "figures" / plans.safe_name(name))
    if failed:
        causes = [
            (row.get("run"), row.get("error", "?").strip().splitlines()[-1]) for row in failed
        ]
        sections.append(Section("Failed runs", table=[("Run", "Cause"), *causes[:_MOST_FAILURES]]))
    return page.write(path, f"Sweep {sweep.resolve().name}", sections)
