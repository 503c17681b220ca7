"""What each task offers, by name alone: a module is imported only when one of its names is used.

So `import ordinalis` and `ordinalis --help` load neither pandas nor Numba.
"""

import gc
from collections.abc import Mapping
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
    # Modules are no garbage, but making them sets off collections that take a tenth of start-up.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return getattr(import_module(PUBLIC[name]), name)
    finally:
        if was_collecting:
            gc.enable()
