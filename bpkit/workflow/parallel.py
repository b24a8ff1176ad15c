"""Doing independent pieces of work in this process, in joblib's workers or on a Dask cluster.

This process always takes its share, so a short job is done before any worker has started, and
Ctrl-C finds a network here to keep. Which process does a piece never changes its result.
"""

import collections
import functools
import multiprocessing
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from typing import Any, Generic, TypeVar

import attrs

from bpkit.engine import threads
from bpkit.errors import SpecError, TrainingError

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

WORTH_WORKERS = 0.1
"""Seconds of work after which starting workers is worth it."""
IDLE_SECONDS = 60

_pools: dict[tuple[int, int], Any] = {}


@attrs.frozen(kw_only=True)
class Workers:
    jobs: int | None = attrs.field(default=None)
    """Cores to use. None and -1 are all of them, but one inside another program's worker."""
    scheduler: str | None = None

    @jobs.validator
    def _check(self, _: object, jobs: object) -> None:
        if not (jobs is None or (isinstance(jobs, int) and (jobs > 0 or jobs == -1))):
            raise SpecError(f"jobs must be a number of cores, or -1 for all; not {jobs!r}.")

    @property
    def cores(self) -> int:
        if self.jobs in (None, -1):
            return 1 if multiprocessing.parent_process() else threads.cores()
        return min(self.jobs or 1, 4 * threads.cores())

    def map(
        self,
        work: Callable[[S, T], R],
        shared: S,
        items: Sequence[T],
        here: Callable[[S, T], R] | None = None,
        processes: bool = True,
    ) -> Generator[tuple[int, R], None, None]:
        """Each item's index and result, as they come. In this process, `here` does the work."""
        if self.scheduler and processes:
            from bpkit.workflow.cluster import on_cluster

            yield from on_cluster(self.scheduler, work, shared, items)
            return
        others = min(self.cores, len(items)) - 1 if processes else 0
        each = self.cores // (max(others, 0) + 1)
        team = _Team(functools.partial(_in_worker, work, shared, each), items, others)
        try:
            while (task := team.next_task()) is not None:
                with threads.using_threads(each):
                    result = (here or work)(shared, task[1])
                yield task[0], result
                yield from team.finished(wait=False)
            yield from team.finished(wait=True)
        finally:
            team.dismiss()


class _Team(Generic[T, R]):
    """One thread for each worker process, which hands it items and waits."""

    def __init__(self, work: Callable[[T], R], items: Sequence[T], size: int) -> None:
        self._work, self._size = work, size
        self._waiting = collections.deque(enumerate(items))
        self._results: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        self._away = 0
        self._lock, self._over = threading.Lock(), threading.Event()
        if size > 0:
            threading.Thread(target=self._start, daemon=True).start()

    def next_task(self, away: int = 0) -> tuple[int, T] | None:
        with self._lock:
            if not self._waiting:
                return None
            self._away += away
            return self._waiting.popleft()

    def finished(self, wait: bool) -> Generator[tuple[int, R], None, None]:
        while self._away and (wait or not self._results.empty()):
            try:
                # On Windows, Ctrl-C cannot end a wait that has no timeout.
                index, future = self._results.get(timeout=0.2)
            except queue.Empty:
                continue
            with self._lock:
                self._away -= 1
            yield index, _result(future)

    def dismiss(self) -> None:
        self._over.set()
        with self._lock:
            self._waiting.clear()
        if self._away:
            stop_workers()

    def _start(self) -> None:
        key = os.getpid(), self._size
        if key not in _pools and (self._over.wait(WORTH_WORKERS) or not self._waiting):
            return
        # If workers cannot start, this process does everything.
        try:
            if key not in _pools:
                _pools[key] = _new_pool(self._size)
            pool = _pools[key]
            for _ in range(self._size):
                ready = pool.submit(_warm_up)
                ready.add_done_callback(functools.partial(self._feed, pool, None))
        except (RuntimeError, OSError):
            _pools.pop(key, None)

    def _feed(self, pool: Any, index: int | None, future: Any) -> None:
        """Take in a worker's result, and give it the next item."""
        task = None if future.cancelled() or future.exception() else self.next_task(away=1)
        if index is not None:
            self._results.put((index, future))
        if task is not None:
            following = pool.submit(self._work, task[1])
            following.add_done_callback(functools.partial(self._feed, pool, task[0]))


def stop_workers() -> None:
    """End the worker processes now, so that exiting does not wait for them."""
    for key in [key for key in _pools if key[0] == os.getpid()]:
        _pools.pop(key).shutdown(wait=True, kill_workers=True)


def _result(future: Any) -> Any:
    from concurrent.futures import BrokenExecutor

    try:
        return future.result()
    except BrokenExecutor as error:
        stop_workers()
        raise TrainingError(
            "A worker process died, perhaps for lack of memory. Try one job (--jobs 1)."
        ) from error


def _new_pool(size: int) -> Any:
    from joblib.externals.loky import ProcessPoolExecutor

    single = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1")
    return ProcessPoolExecutor(size, timeout=IDLE_SECONDS, initializer=_become_worker, env=single)


def _become_worker() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow, args=(os.getppid(),), daemon=True).start()


def _warm_up() -> None:
    import bpkit.workflow.training  # noqa: F401


def _in_worker(work: Callable[[S, T], R], shared: S, thread_count: int, item: T) -> R:
    with threads.using_threads(thread_count):
        return work(shared, item)
