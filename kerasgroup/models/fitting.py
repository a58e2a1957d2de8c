"""Keras's `fit` and `evaluate`, for pairs in any form and on any number of devices."""

import math
from typing import Any, ClassVar

import keras

from kerasgroup import replicas
from kerasgroup.errors import UsageError
from kerasgroup.models import batches
from kerasgroup.models.autoencoder import Autoencoder
from kerasgroup.models.resident import HoldsData


class FitsPairs(HoldsData, Autoencoder):
    train_function: Any
    test_function: Any
    # Pairs a step, unless the caller says otherwise.
    default_batch_size: ClassVar[int] = 64
    is_paired: ClassVar[bool] = True
    needs_changed_index: ClassVar[bool] = False

    def build_optimizers(self) -> None:
        """Creates every variable that a step needs."""
        raise NotImplementedError

    @property
    def batch_keys(self) -> tuple[str, ...]:
        """The parts of a batch that the method may see."""
        return ("first", "second", "changed_index")[: 1 + self.is_paired + self.needs_changed_index]

    def _prepare(self, x: Any, y: Any = None, batch_size: int | None = None) -> Any:
        count = replicas.count(self)
        data, self.preprocessing = batches.prepare(
            x if y is None else (x, y), self.preprocessing, self.batch_keys, self.latent_dim, count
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
        **kwargs: Any,
    ) -> Any:
        """As in Keras. Takes a stream of batches, or arrays as (first, second) or a dict.

        Args:
            data_on_device: for a stream from `datasets.pairs` or `batches`, whether to keep its
                whole source on the device. By default, on an accelerator if it is under 4 GiB.
        """
        if kwargs.get("sample_weight") is not None or kwargs.get("class_weight") is not None:
            raise UsageError("Pairs cannot be weighted: drop sample_weight and class_weight.")
        if kwargs.get("validation_split") and kwargs.get("validation_data") is None:
            arrays = batches.as_batch(x if y is None else (x, y), self.batch_keys)
            x, kwargs["validation_data"] = batches.split(arrays, kwargs["validation_split"])
            y = None
        data = self._prepare(x, y, batch_size)
        if kwargs.get("validation_data") is not None:
            size = kwargs.get("validation_batch_size") or batch_size
            kwargs["validation_data"] = self._prepare(kwargs["validation_data"], None, size)
            if isinstance(kwargs["validation_data"], dict):
                kwargs["validation_batch_size"] = size or self.default_batch_size
        steps = (kwargs.get("steps_per_epoch") or math.inf) * kwargs.get("epochs", 1)
        if (rows := self.as_rows(x, data_on_device, steps)) is not None:
            data = rows
        kwargs.setdefault("shuffle", isinstance(data, dict | keras.utils.PyDataset))
        if isinstance(data, dict) and batch_size is None:
            batch_size = self.default_batch_size
        return super().fit(data, None, batch_size, *args, **kwargs)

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
