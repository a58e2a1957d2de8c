"""Running a function on many tasks: in local processes, or on a Dask cluster."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from kerasgroup.errors import UsageError, introduced
from kerasgroup.utils import environment

# The number of threads changes the rounding, so every run gets one, wherever it is made.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "NPROC"), "1"
)
# loky restarts a worker that grows by 300 MB, which would throw its compiled step away.
_LASTING = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}
# Both libraries would otherwise claim nearly all of a GPU that workers may share.
_FRUGAL = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
# Dask stops a worker's work at this share of its limit, and our libraries take this much.
_DASK_PAUSES_AT = 0.8
_LIBRARY_BYTES = 1e9
_WATCH_SECONDS = 0.2
_ATTEMPTS = 2
_CONNECT_SECONDS = 20
# A task with its result, or with the error that ended its process.
Outcomes = Generator[tuple[Any, Any], None, None]


def _end_with(parent: int) -> None:
    """Left alone by a killed sweep, a worker would hold its run against the next attempt."""
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)


def _gpu_names(count: int) -> list[str]:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return list(map(str, range(count))) if visible is None else visible.split(",")


class Slot(NamedTuple):
    """A local worker's environment variables, and the core that it keeps to, if any."""

    variables: dict[str, str]
    core: int | None = None

    def start(self) -> Any:
        import loky

        return loky.ProcessPoolExecutor(
            1, env=_LASTING | self.variables, initializer=self._enter, initargs=(os.getpid(),)
        )

    def _enter(self, parent: int) -> None:
        environment.claim_process()
        threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
        if self.core is not None:
            os.sched_setaffinity(0, [self.core])


def local_slots(gpus: int, workers: int | None) -> list[Slot]:
    """By default one a GPU, or else one a core."""
    if not gpus:
        count = workers or environment.usable_cores()
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        # So that the system never packs two workers onto one core while another is idle.
        return [Slot(ONE_THREAD, cores[i] if count == len(cores) else None) for i in range(count)]
    names = _gpu_names(gpus)
    return [
        Slot(_FRUGAL | {"CUDA_VISIBLE_DEVICES": names[i % gpus]}) for i in range(workers or gpus)
    ]


def locally(
    function: Callable[[Any], Any], tasks: Sequence[Any], slots: Sequence[Slot]
) -> Outcomes:
    """A lasting process a slot. One that dies is replaced, and its task is tried once more."""
    waiting = [(task, 1) for task in reversed(tasks)]
    running: dict[Any, tuple[int, Any, int]] = {}
    pools = [slot.start() for slot in slots[: len(tasks)]]

    def feed(slot: int) -> None:
        if waiting:
            task, attempt = waiting.pop()
            running[pools[slot].submit(function, task)] = (slot, task, attempt)

    try:
        for slot in range(len(pools)):
            feed(slot)
        while running:
            for done in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                slot, task, attempt = running.pop(done)
                if (error := done.exception()) is not None:
                    pools[slot].shutdown(kill_workers=True)
                    pools[slot] = slots[slot].start()
                if retry := error is not None and attempt < _ATTEMPTS:
                    waiting.append((task, attempt + 1))
                feed(slot)
                if not retry:
                    yield task, error or done.result()
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


_ONE_AT_A_TIME = threading.Lock()


class _TooLittleMemory(UsageError):
    """Ends a sweep, since every other run would fail likewise."""


@functools.cache
def _keep_to_one_gpu() -> None:
    """The workers of a machine take its GPUs in turn, unless each was given its own."""
    import distributed

    for name, value in _FRUGAL.items():
        os.environ.setdefault(name, value)
    names = _gpu_names(len(list(Path("/dev").glob("nvidia[0-9]*"))))
    if len(names) > 1:
        worker = distributed.get_worker()
        everyone = distributed.get_client().scheduler_info(n_workers=-1)["workers"]
        host = everyone[worker.address]["host"]
        local = sorted(address for address, facts in everyone.items() if facts["host"] == host)
        os.environ["CUDA_VISIBLE_DEVICES"] = names[local.index(worker.address) % len(names)]


def _on_dask_worker(function: Callable[[Any], Any], task: Any, mapped_bytes: int) -> Any:
    import distributed

    limit = distributed.get_worker().memory_manager.memory_limit
    if limit and mapped_bytes > max(_DASK_PAUSES_AT * limit - _LIBRARY_BYTES, limit / 20):
        raise _TooLittleMemory(
            f"Dask counts the data's {mapped_bytes / 1e9:.2g} GB of mapped files as a worker's own "
            f"memory, and would kill workers that are limited to {limit / 1e9:.2g} GB. Start them "
            "with --memory-limit=0, or memory_limit=0 in Python."
        )
    os.environ.update(ONE_THREAD)
    # A worker may have several threads, and a process has one compiled step.
    with _ONE_AT_A_TIME, threadpool_limits(1):
        _keep_to_one_gpu()
        return function(task)


def on_cluster(
    function: Callable[[Any], Any], tasks: Sequence[Any], scheduler: str, mapped_bytes: int = 0
) -> Outcomes:
    """Dask hands the tasks of a worker that dies to another.

    Args:
        mapped_bytes: the most that a task maps into memory.
    """
    environment.require("distributed", "--scheduler")
    import distributed

    with introduced(f"Cannot reach the Dask scheduler {scheduler}", OSError, ValueError):
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    with contextlib.closing(client):
        submitted = {
            client.submit(_on_dask_worker, function, task, mapped_bytes, pure=False): task
            for task in tasks
        }
        for done in distributed.as_completed(submitted, loop=client.loop):
            try:
                outcome = done.result()
            except _TooLittleMemory:
                raise
            except Exception as error:
                outcome = error
            yield submitted.pop(done), outcome
