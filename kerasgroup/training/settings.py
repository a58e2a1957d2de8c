"""Every setting of a run, resolved from defaults, then the preset, then the user."""

import dataclasses
import math
from typing import Any

import keras

from kerasgroup import backend, networks
from kerasgroup.backend.cpu import micro_batches
from kerasgroup.datasets import Source
from kerasgroup.datasets.pairing import samplers, streams
from kerasgroup.errors import UsageError, check_choice, check_integer, check_settings
from kerasgroup.models import PairModel, registry, saving

PRECISIONS = ("float32", "mixed_bfloat16", "mixed_float16")
_STEPS_A_CALL_ON_ACCELERATOR = 50
_STEPS_A_CALL_IN_PARTS = 5
_NOT_GIVEN = ("init_from", "excerpt", "model")


@dataclasses.dataclass(frozen=True)
class TrainingSettings:
    data: str
    backend: str
    method: str
    preset: str
    # Each of these four is None where the data has no use for it.
    k: int | str | None = None
    sampler: str | None = None
    gap: int | None = None
    image_size: tuple[int, int] | None = None
    steps: int = 300_000
    batch_size: int = 64
    seed: int = 0
    checkpoint_every: int = 1000
    log_every: int = 100
    precision: str = "float32"
    # None lets the hardware decide these two.
    steps_per_execution: int | None = None
    data_on_device: bool | None = None
    # The run whose weights this one started from.
    init_from: str | None = None
    # The fields of the source's `Excerpt`.
    excerpt: dict[str, Any] = dataclasses.field(default_factory=dict)
    # The other keyword arguments of the method's class.
    model: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def names(cls, model_class: type[PairModel]) -> list[str]:
        """Every setting of a run of that method."""
        own = (field.name for field in dataclasses.fields(cls) if field.name not in _NOT_GIVEN)
        return list(dict.fromkeys([*own, *saving.default_settings(model_class)]))

    @classmethod
    def resolve(
        cls, source: Source, method: str, preset: str | None, **given: Any
    ) -> "TrainingSettings":
        model_class = registry.method_class(method)
        for name in given:
            check_choice(f"setting for {method}", name, cls.names(model_class))
        preset = registry.preset_of(model_class, preset)
        chosen: dict[str, Any] = {"batch_size": model_class.default_batch_size}
        chosen |= model_class.presets[preset]
        chosen |= model_class.for_sequences if source.pairing == "sequence" else {}
        # Only the user's own options of pairing are refused where the data has no use for them.
        pairing = samplers.resolved(source, samplers.usable(source, chosen) | given)
        chosen |= given | pairing | {"data": source.name, "image_size": source.image_size}
        chosen |= {"method": method, "preset": preset, "excerpt": vars(source.excerpt)}
        own = {field.name for field in dataclasses.fields(cls)}
        defaults = saving.default_settings(model_class)
        model = {name: chosen.get(name, defaults[name]) for name in defaults if name not in own}
        return cls(**{name: chosen[name] for name in own & chosen.keys()}, model=model)

    def __post_init__(self) -> None:
        check_settings(
            steps=self.steps, checkpoint_every=self.checkpoint_every, log_every=self.log_every
        )
        check_choice("precision", self.precision, PRECISIONS)
        check_choice("data_on_device", self.data_on_device, (None, True, False))
        if self.steps_per_execution is not None:
            check_integer("steps_per_execution", self.steps_per_execution, 1, 10_000)

    def _steps_a_call(self, source: Source) -> int:
        """Several where the gap between calls counts: on an accelerator, or in micro-batches."""
        if self.steps_per_execution:
            return self.steps_per_execution
        on_cpu = _STEPS_A_CALL_IN_PARTS if micro_batches.available(source.preprocessing) > 1 else 1
        wanted = _STEPS_A_CALL_ON_ACCELERATOR if backend.active.has_accelerator() else on_cpu
        return math.gcd(wanted, self.log_every, self.checkpoint_every)

    def flat(self) -> dict[str, Any]:
        """All settings in one dict, as `config.json` holds them."""
        settings = dataclasses.asdict(self)
        nested = settings.pop("excerpt") | settings.pop("model")
        return settings | nested

    def batches(self, source: Source) -> streams.PairBatches:
        return streams.batches(
            source,
            k=self.k,
            sampler=self.sampler,
            gap=self.gap,
            window=registry.method_class(self.method).window,
            batch_size=self.batch_size,
            seed=self.seed,
        )

    def make_model(self, source: Source, in_precision: bool = False) -> PairModel:
        """A compiled model, in float32 unless `in_precision` asks for that of training."""
        model_class = registry.method_class(self.method)
        # A method takes `seed`, and `steps` if it has a schedule, from the run's own settings.
        settings = self.flat()
        taken = {name: settings[name] for name in saving.default_settings(model_class)}
        with networks.made_with(self.precision if in_precision else "float32"):
            model = model_class(**taken, preprocessing=source.preprocessing)
        model.is_continued = self.init_from is not None
        if model.needs_changed_index and source.pairing != "factors":
            raise UsageError(
                f"{self.method} must be told which factor changed, and {source.name} doesn't say. "
                "Use ada_gvae, ada_mlvae or sparse_contrastive."
            )
        if model.needs_changed_index and model.latent_dim < len(source.factor_names):
            raise UsageError(
                f"{self.method} gives each factor its own latent, so latent_dim must be at least "
                f"{len(source.factor_names)}; got {model.latent_dim}."
            )
        optimizer = model.default_optimizer()
        if self.precision == "mixed_float16":
            # In either precision, so that the two forms share their checkpoints.
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
        model.compile(optimizer, steps_per_execution=self._steps_a_call(source))
        model.ready()
        return model
