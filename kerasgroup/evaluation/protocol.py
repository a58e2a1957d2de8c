"""Sample sizes and other choices of an evaluation. The defaults are the paper's."""

import dataclasses
import zlib
from typing import Any

import numpy as np

from kerasgroup.errors import MAX_SEED, UsageError, check_choice, check_integer
from kerasgroup.metrics.classifiers import BOOSTERS
from kerasgroup.metrics.validation import MIN_SAMPLES

_MAX_SAMPLES = 1_000_000
_CHOICES = {
    "booster": BOOSTERS,
    "udr_similarity": ("lasso", "spearman"),
    "reasoning_distractors": ("easy", "hard"),
    "reasoning_embedding": ("codes", "factors", "one_hot", "cnn"),
    "reasoning_rules": ("random", 1, 2, 3),
}
_RANGES = {
    "seed": (0, MAX_SEED),
    "train_size": (MIN_SAMPLES, _MAX_SAMPLES),
    "group_size": (2, 1024),
    "udr_size": (MIN_SAMPLES, _MAX_SAMPLES),
    "reasoning_search": (0, 1000),
}


@dataclasses.dataclass(frozen=True)
class Settings:
    seed: int = 0
    booster: str = "fast"
    train_size: int = 10_000
    test_size: int = 5_000
    group_size: int = 64
    loss_batches: int = 1000
    udr_size: int = 1000
    udr_similarity: str = "lasso"
    downstream_sizes: tuple[int, ...] = (10, 100, 1000, 10_000)
    downstream_classifiers: tuple[str, ...] = ("boosted_trees", "logistic_regression")
    shift_repeats: int = 10
    fairness_points: int = 100
    reasoning_steps: int = 100_000
    reasoning_round: int = 1000
    reasoning_test_batches: int = 100
    reasoning_rules: int | str = "random"
    reasoning_distractors: str = "easy"
    reasoning_embedding: str = "codes"
    reasoning_search: int = 0
    # Names or indices of factors that are quantities although their values are whole numbers.
    quantities: tuple[str | int, ...] = ()

    @classmethod
    def create(cls, **given: Any) -> "Settings":
        """Checks each setting. One that takes several values also takes one, or `a,b`."""
        defaults = dataclasses.asdict(cls())
        for name, value in given.items():
            check_choice("evaluation setting", name, defaults)
            if isinstance(defaults[name], tuple):
                values = value.split(",") if isinstance(value, str) else np.ravel(value).tolist()
                given[name] = tuple(values)
                if not values and defaults[name]:
                    raise UsageError(f"{name} needs at least one value.")
            elif name in _CHOICES:
                check_choice(name, value, _CHOICES[name])
            else:
                check_integer(name, value, *_RANGES.get(name, (1, _MAX_SAMPLES)))
        settings = cls(**given)
        for size in settings.downstream_sizes:
            check_integer("Each of downstream_sizes", size, MIN_SAMPLES, _MAX_SAMPLES)
        for classifier in settings.downstream_classifiers:
            check_choice("classifier", classifier, cls.downstream_classifiers)
        return settings

    def recorded(self) -> dict[str, Any]:
        """As stored beside a score. Without `quantities`, it matches scores that predate them."""
        return {name: value for name, value in dataclasses.asdict(self).items() if value != ()}

    def rng(self, metric: str) -> np.random.Generator:
        """A metric's own random numbers, the same whichever others are asked for."""
        return np.random.default_rng([self.seed, zlib.crc32(metric.encode())])
