"""Latent stages, such as children's knower levels in Give-N."""

from typing import TYPE_CHECKING

from ordinalis import catalogue

if TYPE_CHECKING:
    from ordinalis.tasks.stages.result import StageFit as StageFit
    from ordinalis.tasks.stages.rules import StageRule as StageRule
    from ordinalis.tasks.stages.simulated_children import simulate_give_n as simulate_give_n
    from ordinalis.tasks.stages.task import fit_stages as fit_stages, give_n as give_n

catalogue.register(
    __name__,
    public={
        "task": "give_n fit_stages",
        "result": "StageFit",
        "rules": "StageRule",
        "simulated_children": "simulate_give_n",
    },
    saved={"stages": "StageFit"},
    has_command=True,
)
