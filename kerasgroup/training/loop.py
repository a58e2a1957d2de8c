"""Runs `model.fit` from the last checkpoint to the last step, losing nothing on the way."""

import contextlib
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

import keras

from kerasgroup import progress, runs
from kerasgroup.datasets.streams import PairBatches
from kerasgroup.errors import UsageError
from kerasgroup.models import PairModel
from kerasgroup.training import checkpoints
from kerasgroup.training.history import History
from kerasgroup.training.settings import Settings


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


class _Monitor(keras.callbacks.Callback):
    """After each step: checks the loss, logs, saves, and stops if a signal came."""

    def __init__(self, run: runs.Run, settings: Settings, step: int, signals: list[int]) -> None:
        super().__init__()
        self._run, self._settings, self._signals = run, settings, signals
        self.step = self.saved_step = step

    def on_train_begin(self, logs: Any = None) -> None:
        self._history = History(self._run, ("loss", *self.model.logged), self.step)
        self._bar = progress.bar("Training", self._settings.steps, "step", initial=self.step)
        self._started = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.step += 1
        self._bar.update()
        if not math.isfinite(logs["loss"]):
            raise FloatingPointError("The loss")
        stopping = bool(self._signals) or self.step == self._settings.steps
        if stopping or self.step % self._settings.log_every == 0:
            self._history.append(self.step, logs, time.monotonic() - self._started)
            self._bar.set_postfix(loss=f"{logs['loss']:.5g}", refresh=False)
            # So that each row is the mean since the row before.
            self.model.reset_metrics()
        if stopping or self.step % self._settings.checkpoint_every == 0:
            checkpoints.save(self.model, self._run.checkpoints)
            self.saved_step = self.step
        if stopping:
            self.model.stop_training = True

    def close(self) -> None:
        if hasattr(self, "_bar"):
            self._bar.close()
            self._history.close()


def fit(model: PairModel, pairs: PairBatches, settings: Settings, run: runs.Run, step: int) -> None:
    """Trains a model that has done `step` steps until it has done `settings.steps`."""
    stream = pairs.starting_at(step).for_backend(settings.backend)
    with _deferred_signals() as signals:
        with contextlib.closing(_Monitor(run, settings, step, signals)) as monitor:
            try:
                steps = settings.steps - step
                model.fit(stream, steps_per_epoch=steps, callbacks=[monitor], verbose=0)
            except FloatingPointError as what:
                kept = f"The checkpoint of step {monitor.saved_step:,} is kept. "
                raise UsageError(
                    f"{what} became NaN or infinite at step {monitor.step:,}. "
                    f"{kept if monitor.saved_step else ''}"
                    "Try a lower --learning_rate with another --out."
                ) from None
        if signals:
            print(f"Saved at step {monitor.step:,}. The same command goes on.", file=sys.stderr)
