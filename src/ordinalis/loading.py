"""Loading a saved result of any kind."""

from collections.abc import Callable
from typing import Any

from ordinalis.files import FilePath
from ordinalis.posterior.saving.archive import explaining_damage, newer, read_archive
from ordinalis.posterior.saving.storage import Saved, unpack_saved
from ordinalis.result import Fit
from ordinalis.tasks.rank.result import Ranking
from ordinalis.tasks.stages.result import StageFit
from ordinalis.tasks.survey.result import SurveyFit

_RESTORERS: dict[str, Callable[[Saved], Any]] = {
    "fit": Fit.from_saved,
    "ranking": Ranking.from_saved,
    "stages": StageFit.from_saved,
    "survey": SurveyFit.from_saved,
}


def load(path: FilePath) -> Any:
    """Return the result that `save` wrote to `path`. Nothing in the file is executed.

    A damaged, foreign or newer file raises `DataError`.
    """
    document, arrays = read_archive(path)
    if document.get("kind") == "power":  # the one result that has no draws
        from ordinalis.tasks.power.task import Power

        with explaining_damage(path):
            return Power.from_details(document["details"])
    saved = unpack_saved(path, document, arrays)
    if saved.kind not in _RESTORERS:
        raise newer(path, f"a result of kind {saved.kind!r:.40}")
    with explaining_damage(path):
        return _RESTORERS[saved.kind](saved)
