"""Rankings: each rated item's expected score, and its place among the others."""

from typing import TYPE_CHECKING

from ordinalis import catalogue

if TYPE_CHECKING:
    from ordinalis.tasks.rank.result import Ranking as Ranking
    from ordinalis.tasks.rank.task import rank as rank

catalogue.register(
    __name__,
    public={"task": "rank", "result": "Ranking"},
    saved={"ranking": "Ranking"},
    has_command=True,
)
