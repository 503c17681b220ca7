"""Maximum likelihood."""

from typing import TYPE_CHECKING

from ordinalis import catalogue

if TYPE_CHECKING:
    from ordinalis.tasks.mle.result import MaximumLikelihood as MaximumLikelihood
    from ordinalis.tasks.mle.task import mle as mle

catalogue.register(
    __name__,
    public={"task": "mle", "result": "MaximumLikelihood"},
    saved={"mle": "MaximumLikelihood"},
)
