"""Power by simulation."""

from typing import TYPE_CHECKING

from ordinalis import catalogue

if TYPE_CHECKING:
    from ordinalis.tasks.power.result import Power as Power
    from ordinalis.tasks.power.task import power as power

catalogue.register(
    __name__,
    public={"task": "power", "result": "Power"},
    saved={"power": "Power"},
    has_command=True,
)
