"""The model that every method extends: what a method defines, and the shared step."""

from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
from keras import ops

from kerasgroup import backend, inference, networks, optimizers, replicas
from kerasgroup.backend import Logs, Tensor, UpdateGroup
from kerasgroup.errors import UsageError, check_choice, check_integer, check_number
from kerasgroup.models import batches, changes
from kerasgroup.models.weight_files import KeepsWeights


class Changes(NamedTuple):
    """Which latents differ within each pair, (pairs, latents), and how many, (pairs,)."""

    mask: np.ndarray
    counts: np.ndarray


class PairModel(KeepsWeights):
    """An encoder and a decoder that learn from pairs. A method supplies `compute_losses`.

    Args:
        learning_rate: of the optimiser that `compile()` makes when it is given none.
        update_rule: that optimiser: "adam" at a constant rate, or "muon" on a schedule.
        steps: the length of training that schedules are laid out for, if it is known.

    See `Autoencoder` for the other arguments.
    """

    # The keys of `compute_losses`, besides "loss", that logs and the history show.
    logged: ClassVar[tuple[str, ...]] = ()
    # The key that ranks trained models without labels.
    selected_by: ClassVar[str] = "loss"
    # The setting that a sweep tunes, and the values that it tries.
    published_values: ClassVar[tuple[str | None, tuple[float, ...]]] = (None, ())
    # Settings of the model or of its training, by preset. The first is the default.
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {}}

    def __init__(
        self,
        *,
        learning_rate: float = 1e-4,
        update_rule: str = "adam",
        steps: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_number("learning_rate", learning_rate, allow_zero=False)
        check_choice("update_rule", update_rule, optimizers.UPDATE_RULES)
        if steps is not None:
            check_integer("steps", steps)
        self.learning_rate, self.update_rule, self.steps = learning_rate, update_rule, steps
        self.step = self.add_weight(
            shape=(),
            initializer="zeros",
            dtype="int",
            trainable=False,
            aggregation="only_first_replica",
            name="step",
        )
        self._trackers = [keras.metrics.Mean(name=name) for name in self.logged]

    # What a method defines.

    def compute_losses(self, batch: Logs, training: bool) -> Logs:
        """Means over a preprocessed batch: "loss", and each name in `logged`.

        An "added_loss" is added to "loss" afterwards, so it outlasts a subclass's own "loss".
        """
        raise NotImplementedError

    def changed_mask(self, first: Logs, second: Logs) -> Tensor:
        """True on the latents that differ, given the encoder's outputs for both halves."""
        return changes.by_default(first, second)

    def update_groups(self) -> list[UpdateGroup]:
        # A fixed order, whichever network came first, matches a saved optimiser's slots.
        owners = (self.encoder, self.decoder, self)
        variables = {id(v): v for owner in owners for v in owner.trainable_variables}
        return [UpdateGroup("loss", list(variables.values()), self.optimizer)]

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.UPDATE_RULES[self.update_rule](self.learning_rate, self.steps)

    # Training.

    def compile(self, optimizer: Any = None, **kwargs: Any) -> None:
        """As in Keras, with the method's own optimiser unless one is given."""
        if kwargs.get("loss") or kwargs.get("metrics"):
            raise UsageError("This model brings its own loss and metrics; compile it without.")
        super().compile(self.default_optimizer() if optimizer is None else optimizer, **kwargs)

    def build_optimizers(self) -> None:
        self.ready()
        replicas.synchronise_normalisation(self)
        with replicas.strategy_scope(self):
            for group in self.update_groups():
                if not group.optimizer.built:
                    group.optimizer.build(group.variables)

    def train_step(self, *state_and_data: Any) -> Any:
        *state, data = state_and_data
        batch = self.looked_up(batches.as_batch(data, self.batch_keys), *state)
        return backend.train_step(self, *state, batch)

    def test_step(self, *state_and_data: Any) -> Any:
        *state, data = state_and_data
        return backend.test_step(self, *state, batches.as_batch(data, self.batch_keys))

    def call(self, inputs: Any, training: bool = False) -> Any:
        """The losses of a batch of pairs, or the codes of single observations."""
        preprocessing = self.ready()
        if not isinstance(inputs, dict):
            return self.encoded(inputs, training)["mean"]
        batch = batches.as_batch(inputs, self.batch_keys)
        for view in self.views:
            batch[view] = networks.scale_inputs(preprocessing, batch[view])
        losses = self.compute_losses(batch, training)
        # `self.losses` are the regularisers in a user's own networks.
        added = [*self.losses, losses.pop("added_loss")] if "added_loss" in losses else self.losses
        return losses | {"loss": sum(added, losses["loss"])}

    def record(self, losses: Logs, batch: Logs) -> Logs:
        pairs = ops.shape(batch["first"])[0]
        trackers = [metric for metric in self.metrics if metric.name in losses]
        for tracker in trackers:
            tracker.update_state(losses[tracker.name], sample_weight=pairs)
        return {tracker.name: tracker.result() for tracker in trackers}

    # Using a trained model.

    def changed(self, first: Any, second: Any) -> Changes:
        """Which latents differ between the observations of each pair, and how many."""
        if len(first) != len(second):
            raise UsageError(f"Got {len(first)} first observations and {len(second)} second ones.")
        posteriors = self.posterior(first), self.posterior(second)
        mask = inference.infer(lambda halves: self.changed_mask(*halves), posteriors)
        return Changes(mask, mask.sum(axis=1))

    def mean_losses(self, pairs: Any, steps: int | None = 1000, **kwargs: Any) -> dict[str, float]:
        """The logged losses over `steps` batches, or over all of arrays; the same every time."""
        steps = None if isinstance(pairs, tuple | list | dict | np.ndarray) else steps
        weights = {id(weight) for weight in self.weights}
        noise = [(v, ops.convert_to_numpy(v)) for v in self.variables if id(v) not in weights]
        for generator_state, value in noise:
            # A generator holds its seed and a count of draws, which a saved model starts at 0.
            generator_state.assign(value * np.array([1, 0], value.dtype))
        try:
            return self.evaluate(pairs, steps=steps, return_dict=True, **{"verbose": 0} | kwargs)
        finally:
            for generator_state, value in noise:
                generator_state.assign(value)

    def selection_loss(self, pairs: Any, steps: int | None = 1000) -> float:
        """The label-free loss for choosing among runs of one method; lower is better."""
        return self.mean_losses(pairs, steps)[self.selected_by]

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.preprocessing:
            self.build_optimizers()
