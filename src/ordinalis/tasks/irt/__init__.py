"""Questionnaires: the latent traits that sets of items measure."""

from typing import TYPE_CHECKING

from ordinalis import catalogue

if TYPE_CHECKING:
    from ordinalis.tasks.irt.result import TraitFit as TraitFit
    from ordinalis.tasks.irt.task import irt as irt

catalogue.register(
    __name__,
    public={"task": "irt", "result": "TraitFit"},
    saved={"traits": "TraitFit"},
    has_command=True,
)
