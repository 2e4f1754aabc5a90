"""Results go to standard output. Everything here goes to standard error."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def note(text: str) -> None:
    try:
        print(text, file=sys.stderr)
    except BrokenPipeError:  # nobody reads the progress any more, which is no reason to stop the work
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


@contextmanager
def episode_bar(shown: bool = True) -> Iterator[Callable[[int, int], None] | None]:
    """On a terminal, a bar that vanishes when done, and the function that moves it. Elsewhere, nothing."""
    if not (shown and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = "episodes", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
