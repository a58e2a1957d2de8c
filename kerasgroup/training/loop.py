"""Runs `model.fit` from the last checkpoint to the last step, losing nothing on the way."""

import contextlib
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import keras

from kerasgroup import backend, runs
from kerasgroup.datasets.pairing.streams import PairBatches
from kerasgroup.errors import UsageError
from kerasgroup.models import PairModel
from kerasgroup.runs.history import History
from kerasgroup.training import checkpoints, ensemble
from kerasgroup.training.settings import TrainingSettings
from kerasgroup.utils import progress


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM in a list, and delivers the first when the block ends."""
    received: list[int] = []
    # Python lets only the main thread handle signals.
    is_main = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if is_main else ())
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
        # The earlier handler may ignore the signal, but training did stop short.
        raise KeyboardInterrupt


class _Recorder:
    """Keeps one model's history and checkpoints."""

    def __init__(self, model: PairModel, run: runs.Run, step: int) -> None:
        self.model = model
        self.run = run
        self.saved_step = step
        self.history = History(run, ("loss", *model.logged), step)

    def diverged(self, what: str, step: int) -> UsageError:
        kept = f"The checkpoint of step {self.saved_step:,} is kept. " if self.saved_step else ""
        return UsageError(
            f"{what} became NaN or infinite at step {step:,}. {kept}"
            "Try a lower --learning_rate with another --out."
        )

    def save(self, step: int) -> None:
        try:
            checkpoints.save(self.model, self.run.checkpoints)
        except FloatingPointError:
            raise self.diverged("The weights", step) from None
        self.saved_step = step


class _Monitor(keras.callbacks.Callback):
    """After each call of the step: checks the loss, logs, saves, and stops if a signal came."""

    def __init__(
        self,
        recorders: dict[str, _Recorder],
        settings: TrainingSettings,
        step: int,
        signals: list[int],
    ) -> None:
        super().__init__()
        self._recorders = recorders
        self._settings = settings
        self._signals = signals
        self.step = self._first_step = step
        self._bar = progress.bar("Training", settings.steps, "step", initial=step)
        self._started = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        before = self.step
        self.step = min(self._first_step + batch + 1, self._settings.steps)
        self._bar.update(self.step - before)
        stopping = bool(self._signals) or self.step == self._settings.steps
        logging, saving = (
            stopping or self.step // every > before // every
            for every in (self._settings.log_every, self._settings.checkpoint_every)
        )
        # On JAX, reading `self.model` brings the variables up to date.
        model = self.model if logging or saving else None
        for prefix, recorder in self._recorders.items():
            losses = ensemble.of_member(logs, prefix)
            if not math.isfinite(losses["loss"]):
                raise recorder.diverged("The loss", self.step)
            if logging:
                recorder.history.append(self.step, losses, time.monotonic() - self._started)
                self._bar.set_postfix(loss=f"{losses['loss']:.5g}", refresh=False)
            if saving:
                recorder.save(self.step)
        if model is not None:
            model.stop_training = stopping
            if logging:
                # So that each row is the mean since the row before.
                model.reset_metrics()

    def close(self) -> None:
        self._bar.close()
        for recorder in self._recorders.values():
            recorder.history.close()


def fit(
    model: Any,
    pairs: PairBatches,
    settings: TrainingSettings,
    written: Sequence[runs.Run],
    step: int,
) -> None:
    """Trains a model that has done `step` steps until it has done `settings.steps`.

    Args:
        written: the model's run, or that of each member of a `Ensemble`; none but on the chief.
    """
    stream = backend.active.stream(pairs.between(step, settings.steps))
    is_group = isinstance(model, ensemble.Ensemble)
    members, prefixes = (
        (model.members, ensemble.prefixes(len(written))) if is_group else ([model], [""])
    )
    recorders = {
        prefix: _Recorder(member, run, step)
        for prefix, member, run in zip(prefixes, members, written, strict=False)
    }
    with _deferred_signals() as signals:
        with contextlib.closing(_Monitor(recorders, settings, step, signals)) as monitor:
            model.fit(
                stream,
                steps_per_epoch=settings.steps - step,
                callbacks=[monitor],
                verbose=0,
                data_on_device=settings.data_on_device,
                updates_only=True,
            )
        if signals and written:
            print(f"Saved at step {monitor.step:,}. The same command goes on.", file=sys.stderr)
