"""`encode`: the code of every observation, as a file."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup import files
from kerasgroup.errors import check_choice
from kerasgroup.evaluation.representation import Representation
from kerasgroup.runs import Run
from kerasgroup.workflows.data import check_apart
from kerasgroup.workflows.trained import load_data, load_model


def encode(run: files.PathLike, data: Any = None, out: files.PathLike | None = None) -> np.ndarray:
    """The codes of `data` (by default the run's own), a row an observation.

    Args:
        out: an `.npz` file to hold `codes`, `names` and any factors, or a `.csv` file.
    """
    out = None if out is None else Path(out).expanduser()
    if out is not None:
        check_choice("ending of --out", out.suffix.lower(), (".npz", ".csv"))
    model = load_model(run)
    source = load_data(Run(run), data, model.ready())
    if out is not None:
        check_apart(out, source)
    rows = np.arange(len(source))
    codes = Representation(model.encode, source).codes(rows)
    if out is None:
        return codes
    names = map(source.name_of, range(len(source)))
    if out.suffix.lower() == ".csv":
        header = ["name", *(f"code_{index}" for index in range(codes.shape[1]))]
        lines = ([name, *code] for name, code in zip(names, codes, strict=True))
        files.write_csv(out, itertools.chain([header], lines))
        return codes
    arrays: dict[str, Any] = {"codes": codes, "names": list(names)}
    if source.factor_names:
        arrays |= {"factors": source.factors(rows), "factor_names": source.factor_names}
    with files.atomic(out) as path, path.open("wb") as stream:
        np.savez(stream, **arrays)
    return codes
