"""`encode`: the code of every observation, as a file."""

from pathlib import Path
from typing import Any

import numpy as np

from kerasgroup.datasets.loading import DataLike
from kerasgroup.errors import check_choice
from kerasgroup.evaluation import code_files
from kerasgroup.evaluation.representation import Representation
from kerasgroup.runs import Run
from kerasgroup.runs.loading import load_data, load_model
from kerasgroup.utils import files, progress


def encode(
    run: files.PathLike, data: DataLike = None, out: files.PathLike | None = None, **excerpt: Any
) -> np.ndarray:
    """The codes of `data` (by default the run's own), a row an observation.

    Args:
        out: an `.npz` file to hold `codes`, `names` and any factors, or a `.csv` file.
        excerpt: `start`, `end`, `fps`, `columns` or `missing`, in place of the run's own.
    """
    out = None if out is None else Path(out).expanduser()
    if out is not None:
        check_choice("ending of --out", out.suffix.lower(), code_files.SUFFIXES)
        files.check_replaceable(out, code_files.is_ours, "encode")
    model = load_model(run)
    source = load_data(Run(run), data, model.ready(), **excerpt)
    progress.say(*source.notes)
    codes = Representation(model.encode, source).codes(np.arange(len(source)))
    if out is not None:
        code_files.write(out, codes, source)
    return codes
