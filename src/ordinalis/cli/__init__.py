"""The command line. Nothing heavy is imported until a command runs, so that help is instant."""

import atexit
import gc
from collections.abc import Sequence
from importlib import import_module

from ordinalis import catalogue


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `ordinalis` on these arguments, by default the process's own, and exit."""
    from ordinalis.cli.commands import app

    if arguments is None:
        # The process ends with the command, and a last search for garbage would take 0.2 s.
        atexit.register(gc.freeze)
    for module in catalogue.COMMANDS:
        import_module(module)
    app(arguments, prog_name="ordinalis")
