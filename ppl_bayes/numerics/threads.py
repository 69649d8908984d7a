"""Keep small matrix problems on one thread. On a busy machine, more threads only wait."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_lock = RLock()  # the limit is the whole process's, and must be put back as it was found


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS to one thread for a while."""
    with _lock, _controller().limit(limits=1, user_api="blas"):
        yield
