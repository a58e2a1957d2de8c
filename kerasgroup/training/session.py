"""Runs, from whatever their folders hold to their `model.keras`."""

import contextlib
import dataclasses
import gc
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from kerasgroup import methods
from kerasgroup.backend.cpu import micro_batches
from kerasgroup.backend.devices import Devices
from kerasgroup.datasets import Source
from kerasgroup.errors import UsageError
from kerasgroup.models import PairModel, inputs, registry, saving
from kerasgroup.runs import Run, config
from kerasgroup.training import checkpoints, loop
from kerasgroup.training.continuing import Start
from kerasgroup.training.ensemble import Ensemble, JoinedBatches
from kerasgroup.training.settings import TrainingSettings
from kerasgroup.utils import files


class Session:
    """One run. Making this checks the settings and writes nothing.

    `model` is in float32 on one device, as it will be saved. Where training needs another form,
    a second model does the steps, and this one takes over its last checkpoint.

    Args:
        owns_process: allows tuning TensorFlow's threads, which cannot be undone.
        start: the model to start from, in place of random weights.
    """

    def __init__(
        self,
        run: Run,
        source: Source,
        method: str,
        preset: str | None,
        given: dict[str, Any],
        owns_process: bool = False,
        start: Start | None = None,
    ) -> None:
        given = config.inherited(run, method) | given | {"backend": keras.backend.backend()}
        self.run = run
        self.source = run.as_trained(source)
        self.settings = TrainingSettings.resolve(self.source, method, preset, **given)
        self.settings = dataclasses.replace(self.settings, init_from=start and start.path)
        self._start = start
        # A user's own networks may not run in micro-batches, and then they need every core.
        if owns_process and method in methods.CLASSES:
            micro_batches.fill_the_cores(source.preprocessing)
        self.pairs = self.settings.batches(self.source)
        self.model = self.settings.make_model(self.source)
        if start is not None:
            self.model.start_from(start.model)
        self.step = self._saved_step = 0

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Holds the folder, with the model at its last checkpoint."""
        run = self.run
        steps = self.settings.steps
        with run.locked():
            config.check_unchanged(run, self.settings.flat(), self.source)
            self.step = checkpoints.restore(self.model, run.checkpoints)
            if run.model_file.exists():
                self._saved_step = saving.trained_steps(run.model_file)
            if steps < (done := max(self.step, self._saved_step)):
                raise UsageError(
                    f"{run.path} has already done {done:,} steps, more than --steps={steps}. "
                    "Choose another --out for a shorter run."
                )
            if self.step < done < steps:
                # The checkpoints are gone. Only the state of the noise is not in the model.
                saving.load_into(self.model, run.model_file)
            self.step = done
            config.write(run, self.settings.flat(), self.source, self.step)
            if self._start is not None and not run.initial_file.exists():
                with files.atomic(run.initial_file) as path:
                    shutil.copyfile(self._start.model_file, path)
            if not self.step and self.model.needs_sample and self._start is None:
                self.model.begin(self.pairs.sample())
            yield

    def agree(self, devices: Devices) -> list[np.ndarray]:
        """Takes the chief's step, and returns its state."""
        fixed = {k: v for k, v in self.settings.flat().items() if k not in config.MAY_CHANGE}
        identity = files.to_json([fixed, self.settings.steps, self.source.fingerprint])
        own = zlib.crc32(identity.encode())
        chiefs, self.step = devices.from_chief([np.array([own, self.step])])[0].tolist()
        if chiefs != own:
            raise UsageError("This worker's data or settings differ from the chief's.")
        return devices.from_chief(checkpoints.values(self.model))

    def finish(self) -> PairModel:
        """Saves the final model, unless it is saved already, and returns it."""
        if self._saved_step == self.settings.steps:
            return saving.load(self.run.model_file, registry.method_class(self.settings.method))
        checkpoints.restore(self.model, self.run.checkpoints)
        if self.model.needs_sample:
            self.model.finish(self.pairs.sample())
        self.run.set_results_aside(self._saved_step)
        with files.atomic(self.run.model_file) as path:
            self.model.save(path)
        return self.model


class Trainer:
    """Completes sessions. It keeps its compiled step for further ones that differ in the seed."""

    def __init__(self, devices: Devices | None = None) -> None:
        self.devices = devices or Devices(["one"])
        self._key: object = None
        self._members: list[PairModel] = []
        self._stepper: keras.Model = None

    def _prepare(self, sessions: Sequence[Session]) -> None:
        if self._stepper is not None:
            # A model is full of cycles, so its copy of the data would otherwise stay on the GPU.
            self._stepper.resident.release(self._stepper)
            self._stepper = None
            self._members = []
            gc.collect()
        is_plain = self.devices.replicas == 1 and sessions[0].settings.precision == "float32"
        self._members = [
            each.model if is_plain else each.settings.make_model(each.source, in_precision=True)
            for each in sessions
        ]
        self._stepper = Ensemble(self._members) if sessions[1:] else self._members[0]

    def _train(self, sessions: Sequence[Session], states: list[list[np.ndarray]]) -> None:
        first = sessions[0]
        # A user's class may have put its seed into the compiled step.
        seed = first.settings.seed if ":" in first.settings.method else None
        key = (first.settings.flat() | {"seed": seed}, first.source.fingerprint, len(sessions))
        if key != self._key:
            self._prepare(sessions)
        # After a failure JAX's variables may be gone, so the step is not used again.
        self._key = None
        for member, state in zip(self._members, states, strict=True):
            checkpoints.assign(member, state)
        pairs = JoinedBatches([each.pairs for each in sessions]) if sessions[1:] else first.pairs
        written = [each.run for each in sessions if self.devices.is_chief]
        loop.fit(self._stepper, pairs, first.settings, written, first.step)
        self._key = key

    def _compiled_twin(self, index: int, model: PairModel) -> PairModel:
        """A finished model, as the member whose scoring is compiled already."""
        twin = self._members[index]
        if twin.dtype_policy != model.dtype_policy:
            return model
        twin.set_weights(model.get_weights())
        return twin

    @contextlib.contextmanager
    def completed(
        self, sessions: Sequence[Session], on_start: Callable[[], None] = lambda: None
    ) -> Iterator[list[PairModel]]:
        """Trains runs that differ in the seed alone, and holds their folders.

        Every worker calls this. Only the chief opens the runs, and gets their final models.
        """
        devices = self.devices
        first = sessions[0]
        inputs.check_divides(first.settings.batch_size, devices.replicas)
        own = sessions if devices.is_chief else []
        with contextlib.ExitStack() as stack:
            for session in own:
                stack.enter_context(session.opened())
            if len({(session.step, session.source.fingerprint) for session in sessions}) > 1:
                raise UsageError("Runs at different steps, or on different data, cannot share one.")
            if own:
                on_start()
            with devices.reporting_lost_workers():
                states = [session.agree(devices) for session in sessions]
                if is_training := first.step < first.settings.steps:
                    with devices.scope():
                        self._train(sessions, states)
            models = [session.finish() for session in own]
            is_reused = is_training and devices.replicas == 1
            yield (
                [self._compiled_twin(*each) for each in enumerate(models)] if is_reused else models
            )
