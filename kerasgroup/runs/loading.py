"""Opening a finished run: its model and its data."""

from typing import TYPE_CHECKING, Any

from kerasgroup import datasets
from kerasgroup.datasets import loading
from kerasgroup.errors import UsageError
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


def load_data(run: Run, data: Any, preprocessing: Preprocessing) -> datasets.Source:
    """`data`, resized as in training, or for None what the run was trained on."""
    config = run.config()
    name = config["settings"]["data"]
    image_size = config["settings"].get("image_size")
    if data is not None:
        return run.as_trained(loading.load_to_fit(data, preprocessing, bool(image_size)))
    try:
        source = run.as_trained(loading.load_to_fit(name, preprocessing, bool(image_size)))
    except UsageError as error:
        raise UsageError(f"Cannot open the run's own data; pass --data. {error}") from error
    if source.fingerprint == config["data_fingerprint"]:
        return source
    if preprocessing.version > 1 or (source.grid and not loading.holds_pictures(name)):
        raise UsageError(f"{name} has changed since training. To use it anyway, pass it as --data.")
    doubt = f"{name} has changed since training, or the version that trained this run misread it."
    source.notes = [*source.notes, f"{doubt} Train a new run on it."]
    return source
