"""The progress bar shown on long work."""

import warnings
from collections.abc import Iterable, Iterator

_DELAY = 1.0  # seconds of work before a bar appears


def progress_bar[T](iterable: Iterable[T], description: str, enabled: bool = True) -> Iterator[T]:
    """Iterate under a bar that appears only on slow work, and is erased at the end.

    Parameters
    ----------
    iterable
        The steps of the work.
    description
        The label beside the bar.
    enabled
        Whether a bar may be shown at all.

    Examples
    --------
    >>> sum(progress_bar(range(4), "Adding"))
    6
    """
    if not enabled:
        yield from iterable
        return
    with warnings.catch_warnings():
        # In Jupyter without ipywidgets tqdm warns, then falls back to a text bar that works.
        warnings.filterwarnings("ignore", message="IProgress not found")
        from tqdm.auto import tqdm
    with tqdm(iterable, desc=description, delay=_DELAY, leave=False) as bar:
        yield from bar
