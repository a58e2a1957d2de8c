"""Opening a finished run: its model and its data."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from kerasgroup import datasets
from kerasgroup.datasets import loading
from kerasgroup.datasets.excerpt import NAMES, Excerpt
from kerasgroup.datasets.loading import DataLike
from kerasgroup.errors import UsageError, check_choice
from kerasgroup.preprocessing import Preprocessing
from kerasgroup.runs import Run
from kerasgroup.utils.files import PathLike

if TYPE_CHECKING:
    from kerasgroup.models import PairModel


def load_model(run: PathLike) -> "PairModel":
    """The final model of a run, on the current backend."""
    method = Run(run).finished_config()["settings"]["method"]
    from kerasgroup.models import registry, saving

    return saving.load(Run(run).model_file, registry.method_class(method))


def excerpt_for(run: Run, data: DataLike, given: Mapping[str, Any]) -> Excerpt:
    """The run's own, as far as it means anything for that data, unless `given` says otherwise."""
    config = run.config()
    own = Excerpt.of(config["settings"])
    if own.chosen:
        own = own.only(loading.options_for(data))
    if (own.start or own.end) and loading.video_bytes(data) != config["video_bytes"]:
        # They mark a stretch of one recording, and would drop frames of any other.
        own = dataclasses.replace(own, start=None, end=None)
    return Excerpt.of(own.chosen | {name: v for name, v in given.items() if v is not None})


def load_data(
    run: Run, data: DataLike, preprocessing: Preprocessing, **given: Any
) -> datasets.Source:
    """`data`, read as in training, or for None what the run was trained on.

    Args:
        given: `start`, `end`, `fps`, `columns` or `missing`, in place of the run's.
    """
    for option in given:
        check_choice("option", option, [name for name in NAMES if name != "crop"])
    config = run.config()
    name = config["settings"]["data"]
    is_resized = bool(config["settings"].get("image_size"))

    def opened(data: DataLike) -> datasets.Source:
        excerpt = excerpt_for(run, data, given)
        return run.as_trained(loading.load_to_fit(data, preprocessing, is_resized, excerpt))

    if data is not None:
        return opened(data)
    try:
        source = opened(name)
    except UsageError as error:
        raise UsageError(f"Cannot open the run's own data; pass --data. {error}") from error
    if source.fingerprint == config["data_fingerprint"] or any(
        v is not None for v in given.values()
    ):
        return source
    if preprocessing.version > 1 or (source.grid and not loading.holds_pictures(name)):
        raise UsageError(f"{name} has changed since training. To use it anyway, pass it as --data.")
    doubt = f"{name} has changed since training, or the version that trained this run misread it."
    source.notes = [*source.notes, f"{doubt} Train a new run on it."]
    return source
