"""The progress bar shown on long work."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from typing import TextIO

_DELAY = 1.0  # seconds of work before a bar appears


def watched(stream: TextIO | None) -> bool:
    """Say whether a bar belongs on a stream: in a terminal or in Jupyter, but not in a log."""
    if os.environ.get("TQDM_DISABLE"):
        return False
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") or bool(getattr(stream, "isatty", bool)())


def progress_bar[T](iterable: Iterable[T], description: str) -> Iterator[T]:
    """Iterate under a bar that appears only on slow work, where someone is watching.

    Parameters
    ----------
    iterable
        The steps of the work.
    description
        The label beside the bar.

    Examples
    --------
    >>> sum(progress_bar(range(4), "Adding"))
    6
    """
    if not watched(sys.stderr):
        yield from iterable
        return
    with warnings.catch_warnings():
        # In Jupyter without ipywidgets tqdm warns, then falls back to a text bar that works.
        warnings.filterwarnings("ignore", message="IProgress not found")
        from tqdm.auto import tqdm
    with tqdm(iterable, desc=description, delay=_DELAY, leave=False) as bar:
        yield from bar
