"""A run folder for a model that `fit` trained, so that every command can use it."""

import shutil

import keras

from kerasgroup import datasets, methods
from kerasgroup.datasets import loading
from kerasgroup.datasets.loading import DataLike
from kerasgroup.datasets.pairing import samplers
from kerasgroup.errors import UsageError
from kerasgroup.models import PairModel, saving
from kerasgroup.runs import Run, config
from kerasgroup.runs.history import History
from kerasgroup.training.settings import TrainingSettings
from kerasgroup.utils import files


def _clear(run: Run) -> None:
    """Makes way for a notebook's next model, as `model.save` would."""
    if not run.config_file.exists():
        return
    if not run.config().get("is_from_fit"):
        raise UsageError(f"{run.path} holds a run of `train`. Choose another folder.")
    for path in (*run.results, run.history_file, run.tensorboard, run.saved_models):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _write_history(model: PairModel, run: Run) -> None:
    """That of the last `fit`, a row an epoch."""
    if (record := getattr(model, "history", None)) is None or not record.epoch:
        return
    epochs = len(record.epoch)
    columns = [name for name, values in record.history.items() if len(values) == epochs]
    each = min(record.params.get("steps") or model.steps_done, model.steps_done // epochs)
    history = History(run, columns, 0)
    for epoch in range(epochs):
        losses = {name: record.history[name][epoch] for name in columns}
        history.append(model.steps_done - each * (epochs - 1 - epoch), losses, 0)
    history.close()


def adopt(model: PairModel, data: DataLike, run: Run) -> datasets.Source:
    """Saves the model as a finished run on `data`; by default the source that `fit` was given."""
    stream = model.lineage.stream
    if not model.built or not model.steps_done:
        raise UsageError("The model has not been trained.")
    if data is None and stream is None:
        raise UsageError("The model was not trained on a source here, so pass its `data`.")
    source = loading.load_to_fit(stream.source if data is None else data, model.ready())
    model.ready().check_shape((1, *source.preprocessing.shape))
    # Only our own streams keep frames from training.
    holds_out = stream is not None and stream.source.fingerprint == source.fingerprint
    options = stream.options if holds_out else {}
    own = type(model)
    is_in_notebook = own.__module__ == "__main__"
    names = saving.default_settings(own).keys() - {"seed", "steps"}
    settings = TrainingSettings(
        source.name,
        keras.backend.backend(),
        f"__main__:{own.__name__}" if is_in_notebook else methods.name_of(own),
        next(iter(own.presets)),
        **samplers.resolved(source, options),
        image_size=source.image_size,
        steps=model.steps_done,
        batch_size=options.get("batch_size", model.default_batch_size),
        seed=model.seed,
        excerpt=vars(source.excerpt),
        model={name: getattr(model, name) for name in sorted(names)},
    )
    with run.locked():
        _clear(run)
        config.write(run, settings.flat(), source, 0, is_from_fit=True, holds_out=holds_out)
        _write_history(model, run)
        with files.atomic(run.model_file) as path:
            model.save(path)
    return source
