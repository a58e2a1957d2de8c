"""Running a function on many tasks: in local processes, or on a Dask cluster."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from kerasgroup import environment
from kerasgroup.errors import UsageError

# The number of threads changes the rounding, so every run gets one, wherever it is made.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "NPROC"), "1"
)
# loky restarts a worker that grows by 300 MB, which would throw its compiled step away.
_LASTING = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}
_ATTEMPTS = 2
_CONNECT_SECONDS = 20
# A task with its result, or with the error that ended its process.
Outcomes = Iterator[tuple[Any, Any]]


class Slot(NamedTuple):
    """A local worker's environment variables, and the core that it keeps to, if any."""

    variables: dict[str, str]
    core: int | None = None

    def start(self) -> Any:
        import loky

        return loky.ProcessPoolExecutor(1, env=_LASTING | self.variables, initializer=self._enter)

    def _enter(self) -> None:
        if self.core is not None:
            os.sched_setaffinity(0, [self.core])


def local_slots(gpus: int, workers: int | None) -> list[Slot]:
    """By default one a GPU, or else one a core."""
    if not gpus:
        count = workers or environment.usable_cores()
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        # So that the system never packs two workers onto one core while another is idle.
        return [Slot(ONE_THREAD, cores[i] if count == len(cores) else None) for i in range(count)]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else list(map(str, range(gpus)))
    # Both libraries would otherwise claim nearly all of a GPU that workers may share.
    frugal = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return [
        Slot(frugal | {"CUDA_VISIBLE_DEVICES": names[i % gpus]}) for i in range(workers or gpus)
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


def _on_dask_worker(function: Callable[[Any], Any], task: Any) -> Any:
    os.environ.update(ONE_THREAD)
    # A worker may have several threads, and a process has one compiled step.
    with _ONE_AT_A_TIME, threadpool_limits(1):
        return function(task)


def on_cluster(function: Callable[[Any], Any], tasks: Sequence[Any], scheduler: str) -> Outcomes:
    """Dask hands the tasks of a worker that dies to another."""
    environment.require("distributed", "--scheduler")
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot reach the Dask scheduler {scheduler}: {error}") from error
    with contextlib.closing(client):
        submitted = {
            client.submit(_on_dask_worker, function, task, pure=False): task for task in tasks
        }
        for done in distributed.as_completed(submitted, loop=client.loop):
            try:
                outcome = done.result()
            except Exception as error:
                outcome = error
            yield submitted.pop(done), outcome
