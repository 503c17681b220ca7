"""A progress bar on standard error, which appears only once a fit has taken a while."""

import sys
import time
from typing import Any

_PATIENCE = 1.0  # seconds


class ProgressBar:
    """Call it with a stage, the work done and its total. `show=None` means if someone watches."""

    def __init__(self, show: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._show = watched if show is None else show
        self._start = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> "ProgressBar":
        return self

    def __call__(self, stage: str, done: int, total: int) -> None:
        if not self._show or time.monotonic() - self._start < _PATIENCE:
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            self._bar = Progress(console=console, auto_refresh=False, transient=console.is_terminal)
            self._bar.start()
            self._task = self._bar.add_task(stage)
        self._bar.update(self._task, description=stage, completed=done, total=total, refresh=True)

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()
