"""Keras's `fit` and `evaluate`, for pairs in any form and on any number of devices."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import keras
import numpy as np

from kerasgroup import datasets, optimizers, replicas
from kerasgroup.datasets.samplers import VIEWS
from kerasgroup.datasets.streams import PairBatches, own_stream
from kerasgroup.errors import UsageError
from kerasgroup.models import batches
from kerasgroup.models.autoencoder import Autoencoder
from kerasgroup.models.resident import HoldsData


class FitsPairs(HoldsData, Autoencoder):
    train_function: Any
    test_function: Any
    step: keras.Variable
    steps: int | None
    _finish_fit: Callable[[], None] | None = None
    # Pairs a step, unless the caller says otherwise.
    default_batch_size: ClassVar[int] = 64
    is_paired: ClassVar[bool] = True
    needs_changed_index: ClassVar[bool] = False
    # In a sequence, the multiples of the gap at which `second`, `third` and so on follow `first`.
    window: ClassVar[tuple[int, ...]] = (1,)
    # Settings that a run on frames takes in place of the defaults.
    for_sequences: ClassVar[dict[str, Any]] = {}

    def build_optimizers(self) -> None:
        """Creates every variable that a step needs."""
        raise NotImplementedError

    def begin(self, sample: batches.Batch) -> None:
        """Runs before the first update, to measure the data.

        Args:
            sample: arrays `first` and `second` of a few thousand training pairs, not yet scaled.
                In its first half, still pairs are as common as in the data.
        """

    def finish(self, sample: batches.Batch) -> None:
        """Runs after the last update, on a sample like that of `begin`.

        What it assigns is saved with the model and left out of checkpoints. It should assign
        only variables that `compute_losses` doesn't read, so that training can go on exactly.
        """

    @property
    def steps_done(self) -> int:
        return int(self.step.numpy())

    @property
    def needs_sample(self) -> bool:
        """Whether `begin` or `finish` has anything to do."""
        own = type(self)
        return own.begin is not FitsPairs.begin or own.finish is not FitsPairs.finish

    @property
    def views(self) -> tuple[str, ...]:
        """The keys of a batch's observations."""
        return VIEWS[: 1 + self.is_paired * len(self.window)]

    @property
    def batch_keys(self) -> tuple[str, ...]:
        """The parts of a batch that the method may see."""
        return (*self.views, "changed_index") if self.needs_changed_index else self.views

    def _in_own_windows(self, data: Any) -> Any:
        """One of our streams of frames with the method's window; anything else as it is."""
        if (stream := own_stream(data)) is None:
            return data
        widened = stream.with_window(self.window, self.for_sequences.get("gap", 1))
        if widened is stream:
            return data
        return widened if isinstance(data, PairBatches) else widened.as_dataset()

    def _expect(self, data: Any) -> None:
        """Gives the settings that are still None their values for frames, if `data` has frames."""
        stream = own_stream(data)
        if stream is not None and stream.source.pairing == "sequence":
            self._take_open_settings(self.for_sequences)

    def _take_open_settings(self, values: dict[str, Any]) -> None:
        for name in () if self.built else self.for_sequences.keys() & values.keys():
            if getattr(self, name, False) is None:
                setattr(self, name, values[name])

    def _stream_of(self, source: datasets.Source, batch_size: int | None) -> Any:
        is_sequence = source.pairing == "sequence"
        return datasets.batches(
            source,
            gap=self.for_sequences.get("gap") if is_sequence else None,
            window=self.window,
            batch_size=batch_size or self.default_batch_size,
            seed=self.seed,
            start_step=self.steps_done,
        ).for_backend(keras.backend.backend())

    def _prepare(self, x: Any, y: Any = None, batch_size: int | None = None) -> Any:
        count = replicas.count(self)
        given = self._in_own_windows(x) if y is None else (x, y)
        data, self.preprocessing = batches.prepare(
            given, self.preprocessing, self.batch_keys, self.latent_dim, count
        )
        if isinstance(data, dict):
            batches.check_divides(batch_size or self.default_batch_size, count)
        if not self.compiled:
            with replicas.strategy_scope(self):
                self.compile()
        self.build_optimizers()
        return data

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        *args: Any,
        data_on_device: bool | None = None,
        updates_only: bool = False,
        **kwargs: Any,
    ) -> Any:
        """As in Keras. Takes a stream of batches, arrays as (first, second) or a dict, or a source.

        With a source, and no `steps_per_epoch`, the epochs share the model's `steps`. A method
        with a window of frames also takes one array, of frames in order.

        Args:
            data_on_device: for a stream from `datasets.pairs` or `batches`, whether to keep its
                whole source on the device. By default, on an accelerator if it is under 4 GiB.
            updates_only: leaves out `begin` and `finish`, for a caller that runs them itself.
        """
        if isinstance(x, np.ndarray) and y is None and len(self.window) > 1:
            x = datasets.load(x)
        if isinstance(x, datasets.Source):
            if not (self.steps or kwargs.get("steps_per_epoch")):
                raise UsageError("A source gives pairs without end, so pass steps_per_epoch.")
            if not kwargs.get("steps_per_epoch"):
                kwargs["steps_per_epoch"] = math.ceil(self.steps / kwargs.get("epochs", 1))
            x, batch_size = self._stream_of(x, batch_size), None
        x = self._in_own_windows(x)
        self._expect(x)
        if kwargs.get("sample_weight") is not None or kwargs.get("class_weight") is not None:
            raise UsageError("Pairs cannot be weighted: drop sample_weight and class_weight.")
        if kwargs.get("validation_split") and kwargs.get("validation_data") is None:
            arrays = batches.as_batch(x if y is None else (x, y), self.batch_keys)
            x, kwargs["validation_data"] = batches.split(arrays, kwargs["validation_split"])
            y = None
        data = self._prepare(x, y, batch_size)
        optimizers.check_callbacks(self.optimizer, kwargs.get("callbacks", args[2:3]))
        if kwargs.get("validation_data") is not None:
            size = kwargs.get("validation_batch_size") or batch_size
            kwargs["validation_data"] = self._prepare(kwargs["validation_data"], None, size)
            if isinstance(kwargs["validation_data"], dict):
                kwargs["validation_batch_size"] = size or self.default_batch_size
        sample = None
        if self.needs_sample and not updates_only:
            if (stream := own_stream(x)) is not None:
                sample = stream.sample()
            else:
                sample, data = batches.sample(data, self.ready())
            if not self.steps_done:
                self.begin(sample)
        steps = (kwargs.get("steps_per_epoch") or math.inf) * kwargs.get("epochs", 1)
        if (rows := self.as_rows(x, data_on_device, steps)) is not None:
            data = rows
        kwargs.setdefault("shuffle", isinstance(data, dict | keras.utils.PyDataset))
        if isinstance(data, dict) and batch_size is None:
            batch_size = self.default_batch_size
        self._finish_fit = None if sample is None else functools.partial(self.finish, sample)
        try:
            history = super().fit(data, None, batch_size, *args, **kwargs)
            self.finish_early()
        except KeyboardInterrupt:
            # On JAX the interrupted step may have taken the weights with it.
            with contextlib.suppress(Exception):
                self.finish_early()
            raise
        finally:
            self._finish_fit = None
        return history

    def finish_early(self) -> None:
        """During `fit`, does the method's last step on the weights so far. Training goes on."""
        if self._finish_fit is not None:
            self._finish_fit()

    def evaluate(self, x: Any = None, y: Any = None, **kwargs: Any) -> Any:
        # Within `fit`, Keras passes the validation data that was prepared there.
        if not kwargs.get("_use_cached_eval_dataset"):
            x = self._prepare(x, y, kwargs.get("batch_size"))
            if isinstance(x, dict):
                kwargs["batch_size"] = kwargs.get("batch_size") or self.default_batch_size
        return super().evaluate(x, **kwargs)

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """All is built by now. Keras's version uses up a batch, and fails on several workers."""

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is None or force:
            self.train_function = replicas.step_function(self, self.train_step)
            super().make_train_function()

    def make_test_function(self, force: bool = False) -> None:
        if self.test_function is None or force:
            self.test_function = replicas.step_function(self, self.test_step)
            super().make_test_function()
