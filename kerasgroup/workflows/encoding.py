"""`encode`: the code of every observation, as a file."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup import files
from kerasgroup.errors import UsageError, check_choice
from kerasgroup.evaluation.representation import Representation
from kerasgroup.runs import Run
from kerasgroup.workflows.trained import load_data, load_model


def encode(run: files.PathLike, data: Any = None, out: files.PathLike | None = None) -> np.ndarray:
    """The codes of `data` (by default the run's own), a row an observation.

    Args:
        out: an `.npz` file to hold `codes`, `names` and any factors, or a `.csv` file.
    """
    source = load_data(Run(run), data)
    out = None if out is None else Path(out).expanduser()
    if out is not None:
        check_choice("ending of --out", out.suffix.lower(), (".npz", ".csv"))
        if out.resolve() == Path(source.name).resolve():
            raise UsageError(f"--out would overwrite the data, {source.name}.")
    model = load_model(run)
    rows = np.arange(len(source))
    codes = Representation(model.encode, source).codes(rows)
    if out is None:
        return codes
    with files.atomic(out) as path:
        if out.suffix.lower() == ".csv":
            with path.open("w", newline="", encoding="utf-8") as stream:
                writer = csv.writer(stream)
                writer.writerow(["name", *(f"code_{index}" for index in range(codes.shape[1]))])
                writer.writerows([row, *code] for row, code in enumerate(codes))
        else:
            arrays: dict[str, Any] = {
                "codes": codes,
                "names": rows.astype(f"U{len(str(rows[-1]))}"),
            }
            if source.factor_names:
                arrays |= {"factors": source.factors(rows), "factor_names": source.factor_names}
            with path.open("wb") as binary:
                np.savez(binary, **arrays)
    return codes
