"""The progress bar of long work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def progress(label: str, total: int, show: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar of `total` steps; silent unless `show`."""
    if not show:
        yield lambda steps: None
        return
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), transient=True) as bar:
        yield partial(bar.advance, bar.add_task(label, total=total))
