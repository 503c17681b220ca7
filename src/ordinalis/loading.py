"""Loading a saved result of any kind."""

from typing import Any

from ordinalis import catalogue
from ordinalis.files import FilePath
from ordinalis.posterior.saving.archive import explaining_damage, newer, read_archive
from ordinalis.posterior.saving.storage import unpack_saved


def load(path: FilePath) -> Any:
    """Return the result that `save` wrote to `path`. Nothing in the file is executed.

    A damaged, foreign or newer file raises `DataError`.
    """
    saved = unpack_saved(path, *read_archive(path))
    if saved.kind not in catalogue.SAVED:
        raise newer(path, f"a result of kind {saved.kind!r:.40}")
    result_class = catalogue.find(catalogue.SAVED[saved.kind])
    with explaining_damage(path):
        return result_class.from_saved(saved)
