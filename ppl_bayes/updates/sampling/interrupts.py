"""Let Ctrl-C stop a sampler. nutpie and PyMC swallow it, and give the draws that they have."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import nutpie
import xarray as xr
from numpy.random import Generator
from nutpie.sample import CompiledModel


class _Interrupt(BaseException):
    """Stands in for a KeyboardInterrupt, on its way past the samplers' handlers."""


@contextmanager
def interruptible() -> Iterator[None]:
    """End in a KeyboardInterrupt if one arrives, whatever the code inside makes of it."""
    usual, arrived = signal.getsignal(signal.SIGINT), False
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal arrived
        try:
            usual(number, frame)
        except KeyboardInterrupt:
            arrived = True
            raise _Interrupt from None

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if arrived:
            raise KeyboardInterrupt from None


def run_nutpie(compiled: CompiledModel, rng: Generator, **options: object) -> xr.DataTree:
    """Give all the draws that were asked for, or none."""
    with interruptible():
        return nutpie.sample(compiled, seed=int(rng.integers(2**63)), **options)
