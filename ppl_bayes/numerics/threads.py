"""Threads: several for the runs of a large batch, and one for small matrix problems."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from threading import RLock, current_thread, main_thread

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_lock = RLock()  # the limit is the whole process's, and must be put back as it was found
_limited = ContextVar("limited", default=False)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS to one thread for a while. On a busy machine, more threads only wait."""
    if _limited.get():
        yield
        return
    with _lock, _controller().limit(limits=1, user_api="blas"):
        token = _limited.set(True)
        try:
            yield
        finally:
            _limited.reset(token)


def on_threads[Run, Found](task: Callable[[Run], Found], runs: Sequence[Run]) -> list[Found]:
    """Do a task for each run, on all cores. It must spend its time in NumPy, and share no state.

    A caller that is itself on a thread, as under Dask, already shares out the cores.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = min(cores or 1, len(runs))
    if workers < 2 or current_thread() is not main_thread():
        return list(map(task, runs))
    context = copy_context()  # which holds NumPy's settings for errors
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda run: context.copy().run(task, run), runs))
