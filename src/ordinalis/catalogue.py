"""What each task offers, by name alone: a module is imported only when one of its names is used.

So `import ordinalis` and `ordinalis --help` load neither pandas nor Numba.
"""

import gc
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any

PUBLIC: dict[str, str] = {}  # the module that defines each public name
SAVED: dict[str, str] = {}  # the public name of the `Result` that restores each kind of saved file
COMMANDS: list[str] = []  # the modules that define commands, in the order of the help


def register(
    package: str,
    public: Mapping[str, str],
    saved: Mapping[str, str] | None = None,
    has_command: bool = False,
) -> None:
    """Make a package's names, saved files and command known. Call it in its `__init__.py`.

    Args:
        package: its `__name__`.
        public: for each of its modules, the public names there, separated by spaces.
        saved: for each `Saved.kind` that it writes, the public name of the result's class.
        has_command: whether it has a `command.py`.
    """
    for module, names in public.items():
        PUBLIC.update(dict.fromkeys(names.split(), f"{package}.{module}"))
    SAVED.update(saved or {})
    if has_command:
        COMMANDS.append(f"{package}.command")


def find(name: str) -> Any:
    """Import and return the object that a public name stands for."""
    module = PUBLIC[name]
    with nullcontext() if module in sys.modules else _without_collections():
        return getattr(import_module(module), name)


@contextmanager
def _without_collections() -> Iterator[None]:
    """Modules are no garbage, but collections among them would take a fifth of start-up."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # or else this would thaw what the user froze
            gc.freeze()
            gc.unfreeze()  # into the oldest generation, which is seldom searched
        if was_collecting:
            gc.enable()
