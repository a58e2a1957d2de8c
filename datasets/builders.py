"""TFDS builders, named `kerasgroup_<name>`. Importing this module registers them.

import kerasgroup.datasets.builders
pairs = tfds.load("kerasgroup_cars3d/pairs_k1", split="train", batch_size=64)
"""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from kerasgroup.datasets import benchmarks, loading
from kerasgroup.datasets.benchmarks import preparation
from kerasgroup.datasets.pairing import samplers
from kerasgroup.datasets.pairing.streams import FRESH_STEP
from kerasgroup.datasets.sources import Source
from kerasgroup.errors import UsageError

_BLOCK = 1000
Examples = Iterator[tuple[int, dict[str, np.ndarray]]]


@dataclasses.dataclass(eq=False)
class PairsConfig(tfds.core.BuilderConfig):
    """A fixed sample of weak pairs. Pass your own, under a new name, for other settings."""

    k: int | str = "random"
    sampler: str = "paper"
    seed: int = 0
    train_pairs: int = 100_000
    test_pairs: int = 10_000


def _configs(factor_count: int) -> list[tfds.core.BuilderConfig]:
    configs = [tfds.core.BuilderConfig("images", description="Every image, with its factors.")]
    for k in (*range(1, factor_count), "random"):
        name = "pairs_random" if k == "random" else f"pairs_k{k}"
        configs.append(PairsConfig(name, description=f"Pairs that redraw k={k} factors.", k=k))
    return configs


class _Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar[dict[str, str]] = {"1.0.0": "The first release."}
    data: ClassVar[str]
    factor_names: ClassVar[tuple[str, ...]]
    channels: ClassVar[int]

    def _info(self) -> tfds.core.DatasetInfo:
        def tensor(shape: tuple[int, ...], dtype: type, **options: Any) -> Any:
            return tfds.features.Tensor(shape=shape, dtype=dtype, **options)

        # Three times as quick to write as PNG, and as small.
        image = tensor((64, 64, self.channels), np.uint8, encoding="zlib")
        factors = tensor((len(self.factor_names),), np.int32)
        features = {"image": image, "factors": factors}
        if isinstance(self.builder_config, PairsConfig):
            features = {"first": image, "second": image}
            features |= {"first_factors": factors, "second_factors": factors}
            features["changed_mask"] = tensor((len(self.factor_names),), np.bool_)
            features["changed_index"] = tensor((), np.int32)
        published = benchmarks.BENCHMARKS.get(self.data)
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"{self.data}, with the factors {', '.join(self.factor_names)}.",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=tuple(features)[:2],
            homepage=published and published.homepage,
            citation=published and published.credit,
            metadata=tfds.core.MetadataDict(factor_names=self.factor_names),
        )

    def _source(self, dl_manager: tfds.download.DownloadManager) -> Source:
        if self.data in loading.BUILT_IN:
            return loading.load(self.data)
        local = None
        # TFDS asserts that the manual folder exists and has files.
        with contextlib.suppress(AssertionError, UsageError):
            folder = Path(dl_manager.manual_dir)
            local = preparation.local_files(self.data, folder) and folder
        # The folder being written is DATA_DIR/name/config/version.
        return benchmarks.prepare(self.data, local or None, data_dir=Path(self.data_dir).parents[2])

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Examples]:
        source = self._source(dl_manager)
        config = self.builder_config
        self.info.metadata["verified"] = source.is_published or self.data in loading.BUILT_IN
        if not isinstance(config, PairsConfig):
            return {"train": self._generate_examples(source, len(source))}
        return {
            "train": self._generate_examples(source, config.train_pairs),
            "test": self._generate_examples(source, config.test_pairs, FRESH_STEP),
        }

    def _generate_examples(self, source: Source, count: int, first_step: int = 0) -> Examples:
        for start in range(0, count, _BLOCK):
            numbers = np.arange(start, min(start + _BLOCK, count))
            if isinstance(self.builder_config, PairsConfig):
                block = _pairs(source, self.builder_config, first_step + start // _BLOCK)
            else:
                block = {"image": _images(source, numbers), "factors": _factors(source, numbers)}
            for place, number in enumerate(numbers.tolist()):
                yield number, {key: values[place] for key, values in block.items()}


def _images(source: Source, rows: np.ndarray) -> np.ndarray:
    images = source.observations(rows)
    # Values of 0 and 1 would look black to any code that divides by 255.
    return (images > 0) * np.uint8(255) if source.preprocessing.kind == "binary" else images


def _factors(source: Source, rows: np.ndarray) -> np.ndarray:
    return source.factors(rows).astype(np.int32)


def _pairs(source: Source, config: PairsConfig, step: int) -> dict[str, Any]:
    options: dict[str, Any] = {"k": config.k, "sampler": config.sampler, "seed": config.seed}
    rows = samplers.create(source, batch_size=_BLOCK, **options)(step)
    first = _factors(source, rows.first)
    second = _factors(source, rows.second)
    return {
        "first": _images(source, rows.first),
        "second": _images(source, rows.second),
        "first_factors": first,
        "second_factors": second,
        "changed_mask": first != second,
        "changed_index": rows.changed_index,
    }


def _define(data: str) -> type[_Builder]:
    attributes: dict[str, Any] = {
        "__module__": __name__,
        "name": f"kerasgroup_{data}",
        "data": data,
    }
    names: tuple[str, ...]
    if data in loading.BUILT_IN:
        drawn = loading.BUILT_IN[data]
        names = drawn.factor_names
        channels = drawn.preprocessing.shape[2]
    else:
        published = benchmarks.BENCHMARKS[data]
        names = tuple(published.factors)
        channels = published.channels
        attributes["MANUAL_DOWNLOAD_INSTRUCTIONS"] = preparation.instructions(data)
    attributes |= {"factor_names": names, "channels": channels}
    attributes["BUILDER_CONFIGS"] = _configs(len(names))
    return type(f"Kerasgroup{data.title().replace('_', '')}", (_Builder,), attributes)


BUILDERS = {data: _define(data) for data in loading.NAMES}
# So that pickle finds them by name.
globals().update({builder.__name__: builder for builder in BUILDERS.values()})
