"""A progress bar on standard error, and early word of a fit that is going to be slow."""

import sys
import time
from collections.abc import Callable
from typing import Any

from ordinalis.words import printable

# Seconds: before a bar appears; of work from which to judge the pace; and of a wait worth a word.
_PATIENCE, _PACED, _SLOW = 1.0, 4.0, 30.0


class ProgressBar:
    """A `Progress`. With `show=None` the bar needs someone to watch, but the word does not."""

    def __init__(self, show: bool | None, clock: Callable[[], float] = time.monotonic) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._show = watched if show is None else show
        self._may_warn = show is not False and sys.stderr is not None
        self._clock, self._start = clock, clock()
        self._first: tuple[float, int] | None = None  # the time and work at this run's first news
        self._done = 0
        self._bar: Any = None

    def __enter__(self) -> "ProgressBar":
        return self

    def __call__(
        self, stage: str, done: int, total: int, why_slow: Callable[[], str] | None = None, /
    ) -> None:
        remaining = self._remaining(done, total)
        if self._may_warn and why_slow and remaining and remaining > _SLOW:
            self._may_warn = False
            notice = f"ordinalis: this fit needs about {_duration(remaining)} more. {why_slow()}"
            print(printable(notice), file=sys.stderr)
        if self._show and self._clock() - self._start >= _PATIENCE:
            self._draw(stage, done, total, f"{_duration(remaining)} left" if remaining else "")

    def _remaining(self, done: int, total: int) -> float | None:
        """Return the seconds that the rest would take at the pace so far, once that is known."""
        if done < self._done:
            self._first = None
        self._done = done
        if self._first is None:
            self._first = (self._clock(), done) if done else None
            return None
        seconds, work = self._clock() - self._first[0], done - self._first[1]
        return seconds * (total - done) / work if seconds >= _PACED and work else None

    def _draw(self, stage: str, done: int, total: int, left: str) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn

            console = Console(stderr=True)
            columns = "{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]}"
            self._bar = Progress(
                *columns, console=console, auto_refresh=False, transient=console.is_terminal
            )
            self._bar.start()
            self._task = self._bar.add_task(stage, left=left)
        self._bar.update(
            self._task, description=stage, completed=done, total=total, left=left, refresh=True
        )

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} minutes"
