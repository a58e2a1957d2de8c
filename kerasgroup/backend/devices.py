"""The devices and machines that a run trains on. Choose them before anything is computed."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kerasgroup.errors import UsageError

TOO_LATE = "{} has already started with {} CPU device(s). Ask for {} in a new process."


@dataclasses.dataclass
class Devices:
    """Those of one machine. A model is made and fitted within `scope`."""

    names: Sequence[str]
    scope: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
    elsewhere: int = 0
    is_chief: bool = True

    @property
    def replicas(self) -> int:
        return len(self.names) + self.elsewhere

    def __str__(self) -> str:
        others = f" and {self.elsewhere} on other workers" if self.elsewhere else ""
        return ", ".join(self.names) + others

    def from_chief(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The chief's values, on every worker. So workers need not share a file system."""
        return list(arrays)

    def reporting_lost_workers(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


def worker_count() -> int:
    try:
        cluster = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {})
        return len(cluster.get("chief", ())) + len(cluster.get("worker", ()))
    except (ValueError, AttributeError, TypeError) as error:
        raise UsageError(f"TF_CONFIG is not the JSON of a cluster: {error}") from error


def check_one_worker() -> None:
    if worker_count() > 1:
        raise UsageError("TF_CONFIG names several workers, which needs --backend=tensorflow.")


def first_gpus(found: Sequence[Any], wanted: int | None) -> Sequence[Any]:
    if wanted and wanted > len(found):
        raise UsageError(f"--devices={wanted}, but this machine has {len(found)} GPU(s).")
    return found[:wanted]
