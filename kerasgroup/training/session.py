"""One run, from whatever its folder holds to its `model.keras`."""

import contextlib
import zlib
from collections.abc import Iterator

import numpy as np

from kerasgroup import files, runs
from kerasgroup.datasets import Source
from kerasgroup.errors import UsageError
from kerasgroup.models import PairModel, registry, stored
from kerasgroup.training import checkpoints, config, loop
from kerasgroup.training.devices import Devices
from kerasgroup.training.settings import MAY_CHANGE, Settings


class Session:
    """Making this checks the settings and writes nothing.

    `model` is in float32 on one device, as it will be saved. Where training needs another form,
    a second model does the steps, and this one takes over its last checkpoint.
    """

    def __init__(self, run: runs.Run, settings: Settings, source: Source) -> None:
        self.run, self.settings, self.source = run, settings, source
        self.pairs = settings.batches(source)
        self.model = settings.make_model(source)
        self.step = self._saved_step = 0

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Holds the folder, with the model at its last checkpoint."""
        run, settings = self.run, self.settings
        with run.locked():
            config.check_unchanged(run, settings, self.source)
            self.step = checkpoints.restore(self.model, run.checkpoints)
            if run.model_file.exists():
                self._saved_step = stored.load_networks(run.model_file).trained_steps
            if settings.steps < (done := max(self.step, self._saved_step)):
                raise UsageError(
                    f"{run.path} has already done {done:,} steps, more than "
                    f"--steps={settings.steps}. Choose another --out for a shorter run."
                )
            if self.step < self._saved_step < settings.steps:
                self._go_on_from_model()
            config.write(run, settings, self.source, self.step)
            self.step = done if done == settings.steps else self.step
            if not self.step and self.model.needs_sample:
                self.model.begin(self.pairs.sample())
            yield

    def _go_on_from_model(self) -> None:
        """For a run whose checkpoints are gone. Only the state of the noise is not in the model."""
        stored.load_into(self.model, self.run.model_file)
        self.step = self._saved_step

    def train(self, devices: Devices) -> None:
        """Does the remaining steps. Every worker calls this; only the chief has opened the run."""
        is_plain = devices.replicas == 1 and self.settings.precision == "float32"
        state = self._agree(devices)
        if self.step == self.settings.steps:
            return
        with devices.scope(), devices.reporting_lost_workers():
            trained = self.model if is_plain else self.settings.make_model(self.source, True)
            checkpoints.assign(trained, state)
            written = [self.run] if devices.is_chief else []
            loop.fit(trained, self.pairs, self.settings, written, self.step)

    def _agree(self, devices: Devices) -> list[np.ndarray]:
        """Takes the chief's step, and returns its state."""
        fixed = {k: v for k, v in self.settings.flat().items() if k not in MAY_CHANGE}
        identity = files.to_json([fixed, self.settings.steps, self.source.fingerprint])
        own = zlib.crc32(identity.encode())
        with devices.reporting_lost_workers():
            chiefs, self.step = devices.from_chief([np.array([own, self.step])])[0].tolist()
            if chiefs != own:
                raise UsageError("This worker's data or settings differ from the chief's.")
            return devices.from_chief(checkpoints.values(self.model))

    def finish(self) -> PairModel:
        """Saves the final model, unless it is saved already, and returns it."""
        if self._saved_step == self.settings.steps:
            return stored.load(self.run.model_file, registry.method_class(self.settings.method))
        checkpoints.restore(self.model, self.run.checkpoints)
        if self.model.needs_sample:
            self.model.finish(self.pairs.sample())
        self.run.set_results_aside(self._saved_step)
        with files.atomic(self.run.model_file) as path:
            self.model.save(path)
        return self.model
