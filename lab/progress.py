"""A progress bar with the running return, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from weightmax.config.validation import expect
from weightmax.simulation import Simulation, Watcher

_MOST_AVERAGED = 2000


def _recent_return(simulation: Simulation) -> float:
    """Over the last tenth of the episodes so far, but no more than is quick to add up."""
    wanted = min(max(simulation.episodes // 10, 1), _MOST_AVERAGED)
    total, missing = 0.0, wanted
    for returns, _ in reversed(simulation.history):
        newest = returns[-missing:]
        total, missing = total + newest.sum(), missing - len(newest)
        if not missing:
            break
    return total / wanted


class _Bar(Watcher):
    def __init__(self, progress: Progress, label: str) -> None:
        self._progress, self._task = progress, progress.add_task(label, total=1, status="")

    def look(self, simulation: Simulation) -> None:
        settings, episodes = simulation.settings, simulation.episodes
        done = max(
            episodes / (settings.episodes or np.inf), simulation.steps / (settings.steps or np.inf)
        )
        status = f"episode {episodes:,}"
        if episodes:
            status += f"  return {_recent_return(simulation):.3g}"
        self._progress.update(self._task, completed=done, status=status)


@contextmanager
def progress_bar(simulation: Simulation, label: str = "") -> Iterator[None]:
    """Show how far `simulation` is while it is advanced, if standard error is a terminal.

    `label` goes before the bar. Raises `InputError` if `simulation` is not a `Simulation`.

    Example:
        >>> with weightmax.progress_bar(simulation):
        ...     simulation.run()
    """
    expect("simulation", simulation, Simulation, "a Simulation")
    with _progress(wanted=True) as progress:
        bar = _Bar(progress, label)
        simulation.watchers.append(bar)
        try:
            yield
        finally:
            simulation.watchers.remove(bar)


@contextmanager
def share_bar(wanted: bool, label: str) -> Iterator[Callable[..., None]]:
    """A bar for other work. It gives a function that takes the share done, and text to show."""
    with _progress(wanted) as progress:
        task = progress.add_task(label, total=1, status="")
        yield lambda share, status="": progress.update(task, completed=share, status=status)


def _progress(wanted: bool) -> Progress:
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[status]}"),
        TimeRemainingColumn(),
    )
    shown = wanted and (console.is_terminal or console.is_jupyter)
    return Progress(
        *columns, console=console, transient=True, disable=not shown, redirect_stdout=False
    )
