"""`prepare`: a benchmark, or your own data, made ready ahead of time."""

from typing import Any

from kerasgroup import datasets
from kerasgroup.datasets import benchmarks, loading
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing.pixels import SizeLike
from kerasgroup.utils import files


def prepare(
    data: Any,
    source: files.PathLike | None = None,
    *,
    allow_unverified: bool = False,
    image_size: SizeLike | None = None,
) -> datasets.Source:
    """Builds a benchmark from its publisher or from `source`, or decodes your own data."""
    if loading.is_name(data) and data.lower() in benchmarks.BENCHMARKS and image_size is None:
        return benchmarks.prepare(data.lower(), source, allow_unverified=allow_unverified)
    if source is not None or allow_unverified:
        raise UsageError(
            "--source and --allow_unverified go with a benchmark at its own size: "
            f"{', '.join(benchmarks.BENCHMARKS)}."
        )
    return datasets.load(data, image_size=image_size)
