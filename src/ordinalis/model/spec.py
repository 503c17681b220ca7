"""The description of a model, checked as far as it can be without data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from ordinalis.advice import argument, spelt
from ordinalis.arguments import require_choice
from ordinalis.errors import FormulaError
from ordinalis.formula.parser import RightHandSide, Syntax, parse_formula, parse_right_hand_side
from ordinalis.formula.uses import settled_uses
from ordinalis.io.reduction.predictors import Use
from ordinalis.io.survey_design import DesignColumns
from ordinalis.model.cuts.base import CUTS, Cuts
from ordinalis.model.cuts.free import FreeCuts
from ordinalis.model.families.base import FAMILIES, Family
from ordinalis.model.links.base import LINKS
from ordinalis.model.priors.base import Prior, checked_priors, priors_from_json, priors_to_json
from ordinalis.model.registry import to_json
from ordinalis.model.terms.base import TERMS, specials


@dataclass(frozen=True)
class ModelSpec:
    """What the user asked for. `cuts=None` means free cuts, and `priors=None` the defaults."""

    formula: str
    scale: str | None = None
    link: str = "logit"
    family: str = "cumulative"
    cuts: Cuts = field(default_factory=FreeCuts)
    weights: str | None = None
    priors: Mapping[str, Prior] = field(default_factory=dict, hash=False)
    conventions: int = 2  # 1 for a fit saved in format 1, which keeps its priors and coding
    survey: DesignColumns = field(default_factory=DesignColumns)  # false if there is no design

    answer: str = field(init=False, repr=False)
    # The right-hand sides. The location's includes the terms that the cuts read.
    location_terms: RightHandSide = field(init=False, repr=False, compare=False)
    scale_terms: RightHandSide = field(init=False, repr=False, compare=False)
    varying_terms: RightHandSide = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_choice("link", self.link, LINKS)
        require_choice("family", self.family, FAMILIES)
        cuts = _checked_cuts(self.cuts, self.likelihood)
        if not isinstance(self.weights, str | None):
            raise FormulaError(
                f"{spelt('weights')} must name a column of counts, not "
                f"{type(self.weights).__name__}."
            )
        answer, location = parse_formula(self.formula, self.syntax)
        scale, varying = RightHandSide(), cuts.predictors(self.syntax)
        if self.scale is not None:
            scale = parse_right_hand_side(self.scale, "scale formula", self.syntax)
        settled = {
            "cuts": cuts,
            "priors": checked_priors(self.priors),
            "answer": answer,
            "location_terms": _completed(location.joined_by(varying.terms), cuts.group_column),
            "scale_terms": _completed(scale),
            "varying_terms": varying,
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        if answer in (*self.uses, *self.groups):
            raise FormulaError(
                f"{answer!r} is the answer, so it cannot also be a predictor or a group."
            )
        if self.weights == answer:
            raise FormulaError(f"{answer!r} is the answer, so it cannot also be the weights.")
        if answer in self.survey.names:
            raise FormulaError(f"{answer!r} is the answer, so it cannot be in the design too.")
        if self.weights is not None and self.weights == self.survey.survey_weights:
            raise FormulaError(
                f"{self.weights!r} cannot be both counts and survey weights. Leave out "
                f"{argument('weights')}."
            )

    @property
    def likelihood(self) -> Family:
        """The family with its link, which answer every question about either."""
        return FAMILIES[self.family](LINKS[self.link])

    @property
    def syntax(self) -> Syntax:
        return Syntax(specials(), strict=self.conventions > 1)

    @property
    def trims_baseline(self) -> bool:
        """Whether far rows count for less in the baseline. Given priors hold at the mean."""
        on_cuts = ("cut", "cut_base", "cut_spread")
        return self.conventions > 1 and self.priors.keys().isdisjoint(on_cuts)

    @property
    def uses(self) -> dict[str, Use]:
        """How each predictor is to be read."""
        sides = self.location_terms, self.scale_terms
        return settled_uses(u for side in sides for kind in TERMS.values() for u in kind.uses(side))

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that are read as predictors, as opposed to groups."""
        mentioned, used = [*self.location_terms.columns, *self.scale_terms.columns], self.uses
        return tuple(column for column in dict.fromkeys(mentioned) if column in used)

    @property
    def groups(self) -> tuple[str, ...]:
        """The columns that label the groups of terms, or those of cuts."""
        sides = self.location_terms, self.scale_terms
        columns = [c for side in sides for kind in TERMS.values() for c in kind.group_columns(side)]
        return tuple(dict.fromkeys(filter(None, [*columns, self.cuts.group_column])))

    def to_json(self) -> dict[str, Any]:
        """Return the spec as data that `json.dumps` accepts."""
        return {
            "formula": self.formula,
            "scale": self.scale,
            "link": self.link,
            "family": self.family,
            "cuts": to_json(self.cuts),
            "weights": self.weights,
            "priors": priors_to_json(self.priors),
            "conventions": self.conventions,
            "survey": asdict(self.survey),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "ModelSpec":
        """Invert `to_json`, with every check that a typed model gets."""
        try:
            priors = priors_from_json(stored["priors"])
            cuts, survey = CUTS.from_json(stored["cuts"]), DesignColumns(**stored.get("survey", {}))
            return cls(**{**stored, "cuts": cuts, "priors": priors, "survey": survey})
        except (KeyError, TypeError, AttributeError) as error:
            raise FormulaError(
                f"The stored description of the model is damaged: {error}."
            ) from None


def _completed(side: RightHandSide, has_own_cuts: str | None = None) -> RightHandSide:
    """Add the terms that others imply, except for a column whose cuts do their work."""
    for kind in TERMS.values():
        implied = kind.implied_terms(side)
        terms = [t for t in implied if RightHandSide(terms=(t,)).columns != (has_own_cuts,)]
        side = side.joined_by(terms) if terms else side
    return side


def _checked_cuts(cuts: Any, family: Family) -> Cuts:
    if cuts is None or (isinstance(cuts, str) and cuts == "free"):
        return FreeCuts()
    if not isinstance(cuts, Cuts):
        kinds = ", ".join(f"od.{name}(...)" for name in CUTS)
        raise FormulaError(f"{spelt('cuts')} must be one of {kinds}, not {cuts!r}.")
    cuts.check(family)
    return cuts
