"""A sweep's folder: a record beside each run, and the table of them all."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kerasgroup import runs
from kerasgroup.errors import UsageError
from kerasgroup.runs import history, scores
from kerasgroup.utils import files

FORMAT_VERSION = 1
TABLE = "results.csv"
SELECTED = "selected.csv"
RECORD = ".record.json"
CODES = "udr_sample.npz"
Row = dict[str, Any]
# These stay text, even for a dataset called 2024.
_TEXT = ("data", "method", "preset", "k", "tuned", "variation", "status", "run", "error")


def is_sweep(folder: Path) -> bool:
    return files.holds(folder / "sweep.json", "format_version", "select")


def read_record(folder: Path) -> dict[str, Any] | None:
    """A run's `row` and the `request` that it answers; None if it has not ended yet."""
    if not (folder / RECORD).is_file():
        return None
    return files.read_versioned(folder / RECORD, FORMAT_VERSION)


def write_record(folder: Path, row: Row, request: dict[str, Any] | None) -> None:
    record = {"format_version": FORMAT_VERSION, "request": request, "row": row}
    files.write_json(folder / RECORD, record)


def _columns_of(name: str, result: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield name, result["score"]
    further = {
        "dci": ("completeness", "informativeness"),
        "selection_loss": ("loss", "elbo"),
        "covariate_shift": ("mean_test_accuracy", "prior_accuracy"),
    }
    yield from ((f"{name}_{key}", result[key]) for key in further.get(name, ()) if key in result)
    if name == "downstream":
        for classifier in ("logistic_regression", "boosted_trees"):
            for size, summary in result.get(classifier, {}).items():
                yield f"downstream_{classifier}_{size}", summary["mean_test_accuracy"]
    if name == "reasoning":
        for rounds in zip(*(trial["rounds"] for trial in result["trials"]), strict=True):
            # 1,000, 2,000, 5,000, 10,000 and so on.
            if str(rounds[0]["step"]).rstrip("0") in ("1", "2", "5"):
                accuracies = [each["test_accuracy"] for each in rounds]
                yield f"reasoning_step_{rounds[0]['step']}", sum(accuracies) / len(accuracies)


def measured(run: runs.Run) -> Row:
    """The columns that come from a scored run's own files."""
    config = run.config()
    stored = scores.read(run.scores_file)
    settings = config["settings"]
    boosters = {each["booster"] for each in stored["settings"].values()}
    row = {name: settings[name] for name in ("steps", "batch_size", "sampler", "backend")}
    row |= {"booster": "+".join(sorted(boosters)), "is_published_data": config["is_published_data"]}
    row["seconds"] = history.read(run)["seconds"][-1]
    for name, result in stored["scores"].items():
        row.update(_columns_of(name, result))
    verdict = run.verdict()
    return row | ({"verdict": verdict["verdict"]} if verdict else {})


def gather(sweep: Path) -> list[Row]:
    """A row for each run that has ended, from whichever invocation."""
    records = (read_record(folder) for folder in sweep.glob("runs/*/*/*/seed_*"))
    rows = [record["row"] for record in records if record]
    return sorted(rows, key=lambda row: (row["run"].rpartition("/")[0], row["seed"]))


def write_table(path: Path, rows: Sequence[Row]) -> None:
    last = ("run", "error")
    columns = [*dict.fromkeys(key for row in rows for key in row if key not in last), *last]
    files.write_csv(path, [columns, *([row.get(key) for key in columns] for row in rows)])


def _typed(column: str, cell: str) -> Any:
    if column in _TEXT:
        return cell.removeprefix("'")
    try:
        return float(cell)
    except ValueError:
        return {"True": True, "False": False}.get(cell, cell)


def read_table(sweep: Path) -> list[Row]:
    """`results.csv` as we wrote it, without its empty cells."""
    path = sweep / TABLE
    if not path.is_file():
        raise UsageError(f"{sweep} is not a sweep that has results: it has no {TABLE}.")
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as stream:
        rows = [
            {k: _typed(k, v) for k, v in row.items() if k and v} for row in csv.DictReader(stream)
        ]
    rows = list(filter(None, rows))
    if not rows or not all({"data", "method", "seed", "status"} <= row.keys() for row in rows):
        raise UsageError(f"{path} is damaged. Repeat the sweep's command to write it again.")
    return rows
