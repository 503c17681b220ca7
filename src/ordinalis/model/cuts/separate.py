"""A set of cuts for each group, which owes nothing to the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from ordinalis.arguments import require_choice
from ordinalis.formula.factors import positions
from ordinalis.formula.group_labels import Membership
from ordinalis.formula.transforms import Table
from ordinalis.model.cuts.base import CUTS, Cutpoints, CutRows, Cuts, CutTraining
from ordinalis.model.cuts.tied import SpacedCutpoints, Spacing
from ordinalis.model.families.base import Family
from ordinalis.model.findings import Evidence, Finding, identifier_findings


@CUTS.register
@dataclass(frozen=True)
class SeparateCuts(Cuts):
    """Each level of the column `group` has its own cuts, and may have its own answer levels.

    `spacing` constrains each group's cuts: "free", "equidistant" or "symmetric".
    """

    group: str
    spacing: Spacing = "free"

    keyword = "separate"

    @property
    def group_column(self) -> str:
        return self.group

    @property
    def scale_column(self) -> str:
        return self.group

    @property
    def method(self) -> str:
        return f"Each {self.group} had its own cut points."

    def check(self, family: Family) -> None:
        super().check(family)
        require_choice("spacing", self.spacing, get_args(Spacing))

    def learn(self, training: CutTraining) -> tuple[Cutpoints, CutRows]:
        return _SeparateCutpoints.learn(self, training, spacing=self.spacing)


@dataclass(frozen=True, eq=False)
class _SeparateCutpoints(SpacedCutpoints):
    request: SeparateCuts

    def encode(self, table: Table, size: int, *, ignore_groups: bool = False) -> CutRows:
        column = self.request.group
        return CutRows(Membership(positions(table[column], self.answers.cut_groups, column)))

    def findings(self, rows: CutRows, evidence: Evidence) -> Iterator[Finding]:
        remedy = "For many groups, pool their cuts, or give each a shift, as in (1 | id)."
        size = self.answers.cut_sets, evidence.cells.count.sum()
        return identifier_findings("separate cuts", self.request.group, *size, remedy)
