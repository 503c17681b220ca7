"""Randomised trials with an ordered outcome, at one visit or many."""

from typing import TYPE_CHECKING

from ordinalis import catalogue

if TYPE_CHECKING:
    from ordinalis.tasks.trial.result import Trial as Trial
    from ordinalis.tasks.trial.task import trial as trial

catalogue.register(
    __name__,
    public={"task": "trial", "result": "Trial"},
    saved={"trial": "Trial"},
    has_command=True,
)
