"""A fit without its data, for a service that only predicts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ordinalis.errors import OrdinalisError
from ordinalis.io.values import as_list
from ordinalis.model.design import Design
from ordinalis.model.encoding import Encoding
from ordinalis.model.source import Source
from ordinalis.model.tables import Groups
from ordinalis.posterior.answers.averages import Average, rows_or_average
from ordinalis.posterior.answers.predictions import Prediction
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.saving.archive import expect, require, texts
from ordinalis.posterior.saving.slimming import slim_draws, without_groups
from ordinalis.posterior.saving.storage import Saved
from ordinalis.posterior.saving.stored_encoding import pack_encoding, unpack_encoding
from ordinalis.regression.predicting import Predicting
from ordinalis.report.result import Checks
from ordinalis.report.text import fit_sections, format_estimates
from ordinalis.report.typesetting import format_sections
from ordinalis.words import counted

if TYPE_CHECKING:
    from ordinalis.report.pages.report import Section

DRAWS = 400  # put a probability's Monte Carlo error at a twentieth of its posterior sd
_NEED_ROWS = (
    *("check_model", "contrast", "contrast_draws", "curve", "design", "drivers", "loo"),
    *("odds_ratios", "plot", "prior_sensitivity", "proportional_odds", "to_datatree"),
)


class NoRowsError(OrdinalisError, AttributeError):
    """It is an `AttributeError` too, for the sake of `hasattr` and of notebooks."""

    @classmethod
    def for_(cls, what: str) -> "NoRowsError":
        return cls(
            f"{what} needs the rows that were fitted, and a slim fit keeps none. Use the full fit; "
            "this one can predict and score the rows of a table."
        )


@dataclass(frozen=True, eq=False, repr=False)
class SlimFit(Predicting):
    """What `Fit.slim` returns: some of the draws, and no rows. Its checks are the full fit's."""

    encoding: Encoding
    draws: Draws
    _facts: Mapping[str, list[str]]
    _source: Source = field(default_factory=Source)

    @classmethod
    def of(
        cls, design: Design, draws: Draws, notes: Iterable[str], most: int, forget: Any
    ) -> "SlimFit":
        """Return the slim form of a fit's parts."""
        encoding = without_groups(design.encoding, forgotten := as_list(forget))
        # A note may name a group.
        facts = fit_sections(design, draws, () if forgotten else list(notes))
        few = slim_draws(draws, most, encoding)
        sizes = {each.name: len(each.levels) for each in encoding.groupings}
        if design.spec.cuts.group_column is not None:
            sizes[design.spec.cuts.group_column] = len(encoding.cut_groups)
        facts["Slim"] = [
            f"{counted(few.total, 'draw')} kept, and no rows",
            *(
                f"the label and estimates of every {name} are kept ({size:,} in all)"
                if size
                else f"nothing is kept of any {name}: each is predicted as a new one"
                for name, size in sizes.items()
            ),
        ]
        return cls(encoding, few, facts)

    def __getattr__(self, name: str) -> Any:
        if name in _NEED_ROWS:
            raise NoRowsError.for_(name)
        raise AttributeError(f"'SlimFit' object has no attribute {name!r}")

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.encoding, self.draws, self.draws.samples.seed)

    def _prediction(
        self, new: Any, groups: Groups, options: Mapping[str, Any]
    ) -> tuple[Prediction | Average, list[str]]:
        if new is None and options.get("population") is None:
            raise NoRowsError.for_("A prediction without a table")
        return rows_or_average(None, self.parameters, new, groups, options)

    def text(self) -> str:
        shown = [each.name for each in self.draws.variables if each.role == "structural"]
        parts = format_sections(self.facts()), format_estimates(self.draws, shown), self.diagnose()
        return "\n\n".join(filter(None, map(str, parts)))

    def facts(self) -> dict[str, list[str]]:
        return dict(self._facts)

    def checks(self) -> Checks:
        return Checks.of(self.draws.diagnosis)

    def json_fields(self) -> dict[str, Any]:
        return {"seed": self.draws.samples.seed}

    def sections(self) -> Iterable["Section"]:
        raise NoRowsError.for_("A report")

    def to_saved(self) -> Saved:
        details, arrays = pack_encoding(self.encoding)
        return Saved("slim fit", details | {"facts": self.facts()}, arrays, self.draws)

    @classmethod
    def from_saved(cls, saved: Saved) -> "SlimFit":
        encoding = unpack_encoding(saved.details, saved.arrays)
        declared = [each.variable for each in encoding.parameters.values()]
        require(
            [(v.name, v.labels) for v in declared]
            == [(v.name, v.labels) for v in saved.draws.variables],
            "its draws do not belong to its model",
        )
        facts = {key: list(texts(own)) for key, own in expect(saved.details["facts"], dict).items()}
        return cls(encoding, saved.draws, facts)
