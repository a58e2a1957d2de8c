"""What a run takes from the finished one that it starts from."""

import copy
import os
from pathlib import Path
from typing import Any, NamedTuple

from kerasgroup.datasets import Source, excerpt, loading
from kerasgroup.datasets.description import as_flag
from kerasgroup.datasets.loading import DataLike
from kerasgroup.errors import UsageError
from kerasgroup.models import PairModel, registry, saving
from kerasgroup.preprocessing import pixels
from kerasgroup.runs import Run
from kerasgroup.runs.loading import excerpt_for
from kerasgroup.utils import files

_OF_THE_WEIGHTS = ("method", "latent_dim", "architecture", "moments", "image_size", "crop")
# Of the method's usual rate. At the full one, a latent may drift to another factor.
_RATE_SHARE = 0.1


class Start(NamedTuple):
    """`settings` are the earlier model's, under those that the user gave."""

    path: str
    model_file: Path
    model: PairModel
    source: Source
    method: str
    preset: str
    settings: dict[str, Any]


def _check_same(earlier: Run, stored: dict[str, Any], given: dict[str, Any]) -> None:
    for name in _OF_THE_WEIGHTS:
        if given.get(name) is not None and as_flag(given[name]) != as_flag(stored.get(name)):
            raise UsageError(
                f"{name} is {as_flag(stored.get(name))} in {earlier.path}, and a run that starts "
                "from it keeps that. Leave it out."
            )


def start(run: Run, init_from: files.PathLike, data: DataLike, given: dict[str, Any]) -> Start:
    """`given` has every other keyword of `train` that says what is trained."""
    path = os.path.abspath(os.path.expanduser(init_from))
    if Path(path).resolve() == run.path.resolve():
        raise UsageError("--init_from starts a new run, so choose another --out.")
    # With its own copy of the weights, a run can go on without the earlier one.
    is_begun = run.initial_file.exists()
    earlier = run if is_begun else Run(path)
    stored = (run.config() if is_begun else earlier.finished_config())["settings"]
    given = {name: value for name, value in given.items() if value is not None}
    reading = excerpt.taken_from(given)
    size = given.pop("image_size", None)
    _check_same(earlier, stored, given | reading | {"image_size": size and pixels.read_size(size)})
    given.pop("method", None)
    preset = given.pop("preset", stored["preset"])
    model_class = registry.method_class(stored["method"])
    model_file = run.initial_file if is_begun else earlier.model_file
    model = saving.load(model_file, model_class)
    scaling = model.ready()
    own = excerpt_for(earlier, data, reading)
    source = copy.copy(loading.load_to_fit(data, scaling, bool(stored.get("image_size")), own))
    scaling.check_shape((1, *source.preprocessing.shape))
    source.preprocessing = scaling
    defaults = saving.default_settings(model_class)
    settings = {name: getattr(model, name) for name in defaults.keys() - {"seed", "steps"}}
    usual = (defaults | model_class.presets[stored["preset"]])["learning_rate"]
    settings["learning_rate"] = min(model.learning_rate, _RATE_SHARE * usual)
    return Start(path, model_file, model, source, stored["method"], preset, settings | given)
