"""From the flags of a sweep, or the name of a study, to its runs."""

import dataclasses
import hashlib
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kerasgroup.errors import UsageError, check_choice, check_integer

MAX_RUNS = 100_000
_PAPER_DATA = ("dsprites", "cars3d", "smallnorb", "shapes3d", "mpi3d_real")
WEAK_METHODS = ("ada_gvae", "ada_mlvae", "gvae", "mlvae")
BASELINES = ("beta_vae", "factor_vae", "beta_tcvae", "dip_vae_i", "dip_vae_ii", "annealed_vae")
STUDIES: dict[str, dict[str, Any]] = {
    "weak": {"data": _PAPER_DATA, "methods": WEAK_METHODS, "k": "all", "seeds": 10},
    "unsupervised": {"data": _PAPER_DATA, "methods": BASELINES, "seeds": 50},
    "laptop": {
        "data": "rooms",
        "methods": ("ada_gvae", "gvae", "beta_vae"),
        "k": 1,
        "seeds": 2,
        "beta": (1, 4),
        "steps": 2000,
    },
}
STUDY_PRESET = "reference"


@dataclasses.dataclass(frozen=True)
class Data:
    """What planning needs to know of a dataset.

    Attributes:
        name: as `datasets.load` takes it.
        factor_count: 0 if its pairs are not drawn by factors.
    """

    name: str
    factor_count: int
    shape: tuple[int, ...]
    fingerprint: str | None = None
    mapped_bytes: int = 0
    notes: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return Path(self.name).name


@dataclasses.dataclass(frozen=True)
class Job:
    """One run of a sweep.

    Attributes:
        chosen: the settings that the sweep gave, apart from the seed and the steps.
        tuned: the one of them that selection chooses over.
    """

    data: Data
    method: str
    preset: str
    chosen: dict[str, Any]
    tuned: str | None
    seed: int
    steps: int | None

    @property
    def folder(self) -> Path:
        """Within the sweep. It leaves out the steps, so that more of them extend the run."""
        values = (f"{name}={_short(value)}" for name, value in sorted(self.chosen.items()))
        parts = (self.data.label, self.method, ",".join([self.preset, *values]))
        return Path("runs", *map(safe_name, parts), f"seed_{self.seed}")

    @property
    def settings(self) -> dict[str, Any]:
        return self.chosen | {"seed": self.seed} | ({"steps": self.steps} if self.steps else {})


def _short(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def safe_name(name: str) -> str:
    """A folder name for any system, distinct for distinct names."""
    safe = re.sub(r"[^A-Za-z0-9_.,=+-]|^\.", "_", name)[:120]
    return (
        safe if safe == name else f"{safe}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"
    )


def several(value: Any) -> list[Any]:
    """One value, or several without repeats."""
    values = value if isinstance(value, list | tuple | range) else [value]
    if not values:
        raise UsageError("A list of values is empty.")
    return [each for index, each in enumerate(values) if each not in values[:index]]


def with_study(study: str | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """A study's flags, over which the given ones take precedence."""
    if study is not None:
        check_choice("study", study, STUDIES)
    given = {name: value for name, value in given.items() if value is not None}
    flags = ({"preset": STUDY_PRESET} | STUDIES[study] if study else {}) | given
    if not {"data", "methods"} <= flags.keys():
        raise UsageError(f"Give --data and --methods, or a --study: {', '.join(STUDIES)}.")
    return flags


def _ks(data: Data, wanted: Any) -> list[Any]:
    if not data.factor_count:
        if wanted is not None:
            raise UsageError(f"k means nothing for {data.name}, which has no factors.")
        return [None]
    allowed = [*range(1, data.factor_count), "random"]
    ks = allowed if several(wanted) == ["all"] else several("random" if wanted is None else wanted)
    for k in ks:
        check_choice(f"k for {data.label}", k, allowed)
    return ks


def jobs(
    datasets: Sequence[Data],
    methods: Any,
    *,
    k: Any = None,
    seeds: int = 1,
    steps: int | None = None,
    preset: str | None = None,
    **settings: Any,
) -> list[Job]:
    """Every combination, with the seed varying fastest so that a compiled step is reused.

    Args:
        preset: a method with only one preset uses that.
        settings: one value or several, for each method that has the setting. A method's tuned
            setting takes its published values unless it is given.
    """
    from kerasgroup.models import registry
    from kerasgroup.training.settings import TrainingSettings

    check_integer("seeds", seeds, 1, MAX_RUNS)
    if len({data.label for data in datasets}) < len(datasets):
        raise UsageError("Two of the datasets have the same file name. Rename one.")
    classes = {method: registry.method_class(method) for method in several(methods)}
    known = {method: TrainingSettings.names(model_class) for method, model_class in classes.items()}
    if preset is not None:
        check_choice(
            "preset", preset, sorted({p for each in classes.values() for p in each.presets})
        )
    for name in settings:
        check_choice("setting", name, sorted(set(itertools.chain(*known.values())) - {"seed"}))

    def of_method(data: Data, method: str) -> Iterator[Job]:
        model_class = classes[method]
        own_preset = registry.preset_of(
            model_class, preset if len(model_class.presets) > 1 else None
        )
        tuned, published = model_class.published_values
        grid: dict[str, Any] = {tuned: published} if tuned else {}
        grid |= {name: several(value) for name, value in settings.items() if name in known[method]}
        if (ks := _ks(data, k)) != [None] and model_class.is_paired:
            grid["k"] = ks
        if math.prod(map(len, grid.values())) * seeds * len(datasets) * len(classes) > MAX_RUNS:
            raise UsageError(f"This sweep is past the limit of {MAX_RUNS:,} runs.")
        for *values, seed in itertools.product(*grid.values(), range(seeds)):
            yield Job(
                data, method, own_preset, dict(zip(grid, values, strict=True)), tuned, seed, steps
            )

    return [job for data in datasets for method in classes for job in of_method(data, method)]


def shard(planned: Sequence[Job], which: str | None) -> list[Job]:
    """Every nth run, from the ith, for `i/n`; i counts from 0, as in a job array."""
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", "0/1" if which is None else which)
    if not found or int(found[1]) >= int(found[2]):
        raise UsageError(f"--shard takes i/n with i from 0 to n-1, such as 0/4; got {which!r}.")
    return list(planned[int(found[1]) :: int(found[2])])


def groups(planned: Sequence[Job], size: int) -> list[list[Job]]:
    """Up to `size` runs that differ in the seed alone."""
    alike = [list(each) for _, each in itertools.groupby(planned, lambda job: job.folder.parent)]
    return [each[start : start + size] for each in alike for start in range(0, len(each), size)]
