"""`prepare`: a benchmark, or your own data, made ready ahead of time."""

from typing import Any

from kerasgroup import datasets
from kerasgroup.datasets import benchmarks, loading
from kerasgroup.datasets.loading import DataLike
from kerasgroup.errors import UsageError
from kerasgroup.utils import files


def prepare(
    data: DataLike,
    source: files.PathLike | None = None,
    *,
    allow_unverified: bool = False,
    **reading: Any,
) -> datasets.Source:
    """Builds a benchmark from its publisher or from `source`, or decodes your own data.

    Args:
        reading: `image_size`, `crop` and the other options of `datasets.load`.
    """
    if (
        loading.is_name(data)
        and data.lower() in benchmarks.BENCHMARKS
        and not any(reading.values())
    ):
        return benchmarks.prepare(data.lower(), source, allow_unverified=allow_unverified)
    if source is not None or allow_unverified:
        raise UsageError(
            "--source and --allow_unverified go with a benchmark at its own size: "
            f"{', '.join(benchmarks.BENCHMARKS)}."
        )
    return datasets.load(data, **reading)
