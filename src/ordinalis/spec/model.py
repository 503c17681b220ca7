"""The description of a model, checked as far as it can be without data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from ordinalis.errors import FormulaError
from ordinalis.spec.arguments import require_choice
from ordinalis.spec.cuts import (
    Cuts,
    FreeCuts,
    PinnedCuts,
    PooledCuts,
    SeparateCuts,
    Spacing,
    VaryingCuts,
    cut_group,
    spacing,
)
from ordinalis.spec.formula import Predictor, parse_formula, parse_predictor
from ordinalis.spec.prior_keys import check_priors, variable_kinds
from ordinalis.spec.priors import Prior, priors_from_json, priors_to_json, tagged, untagged

Link = Literal["logit", "probit", "cloglog", "loglog", "cauchit"]
Family = Literal["cumulative", "sequential", "adjacent"]
LINKS: tuple[str, ...] = get_args(Link)
FAMILIES: tuple[str, ...] = get_args(Family)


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

    answer: str = field(init=False, repr=False)
    location_terms: Predictor = field(init=False, repr=False)  # with those of varying cuts
    scale_terms: Predictor = field(init=False, repr=False)
    varying_terms: Predictor = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require_choice("link", self.link, LINKS)
        require_choice("family", self.family, FAMILIES)
        cuts = _checked_cuts(self.cuts, self.family)
        if not isinstance(self.weights, str | None):
            raise FormulaError(
                f"weights must name a column of counts, not {type(self.weights).__name__}."
            )
        if not isinstance(self.priors, Mapping | None):
            raise FormulaError('priors must be a dict, such as {"coef": od.Normal(0, 1)}.')
        strict = self.conventions > 1
        answer, location = parse_formula(self.formula, strict=strict)
        scale = Predictor()
        if self.scale is not None:
            scale = parse_predictor(self.scale, "scale formula", strict=strict)
        varying = _varying_terms(cuts, strict)
        settled = {
            "cuts": cuts,
            "priors": dict(self.priors or {}),
            "answer": answer,
            "location_terms": location.joined_by(varying.terms),
            "scale_terms": scale,
            "varying_terms": varying,
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        self._check_columns()
        check_priors(self.priors, self.variable_kinds)

    def _check_columns(self) -> None:
        used = (*self.predictors, *self.groups)
        if self.answer in used:
            raise FormulaError(
                f"{self.answer!r} is the answer, so it cannot also be a predictor or a group."
            )
        if self.weights == self.answer:
            raise FormulaError(f"{self.answer!r} is the answer, so it cannot also be the weights.")

    @property
    def pinned(self) -> bool:
        """Whether the end cuts are pinned, so that the location and the scale have intercepts."""
        return isinstance(self.cuts, PinnedCuts)

    @property
    def trims_baseline(self) -> bool:
        """Whether far rows count for less in the baseline. Given priors hold at the mean."""
        return self.conventions > 1 and self.priors.keys().isdisjoint(
            ("cut", "cut_base", "cut_spread")
        )

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns behind fixed terms, slopes and monotonic terms."""
        return tuple(dict.fromkeys([*self.location_terms.columns, *self.scale_terms.columns]))

    @property
    def groups(self) -> tuple[str, ...]:
        """The columns behind group terms and cuts by group."""
        terms = (*self.location_terms.groups, *self.scale_terms.groups)
        columns = [*(column for term in terms for column in term.columns), cut_group(self.cuts)]
        return tuple(dict.fromkeys(column for column in columns if column is not None))

    @property
    def variable_kinds(self) -> dict[str, str]:
        """The variables that may take a prior, each with its kind, such as "sd" for `sd_g`."""
        return variable_kinds(self.location_terms, self.scale_terms, self.cuts)

    def to_json(self) -> dict[str, Any]:
        """Return the spec as data that `json.dumps` accepts."""
        return {
            "formula": self.formula,
            "scale": self.scale,
            "link": self.link,
            "family": self.family,
            "cuts": tagged(self.cuts),
            "weights": self.weights,
            "priors": priors_to_json(self.priors),
            "conventions": self.conventions,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "ModelSpec":
        """Invert `to_json`, with every check that a typed model gets."""
        try:
            priors = priors_from_json(stored["priors"])
            return cls(**{**stored, "cuts": untagged(stored["cuts"], Cuts), "priors": priors})
        except (KeyError, TypeError, AttributeError) as error:
            raise FormulaError(
                f"The stored description of the model is damaged: {error}."
            ) from None


def _checked_cuts(cuts: Any, family: str) -> Cuts:
    if cuts is None or (isinstance(cuts, str) and cuts == "free"):
        return FreeCuts()
    if not isinstance(cuts, Cuts):
        kinds = ", ".join(f"od.{kind.__name__}(...)" for kind in get_args(Cuts))
        raise FormulaError(f"cuts must be one of {kinds}, not {cuts!r}.")
    if isinstance(cuts, SeparateCuts | PooledCuts) and not isinstance(cuts.group, str):
        raise FormulaError(f"{type(cuts).__name__} takes the name of a column, not {cuts.group!r}.")
    require_choice("spacing", spacing(cuts), get_args(Spacing))
    if isinstance(cuts, PinnedCuts) and family != "cumulative":
        raise FormulaError(
            f"Pinned cuts need the cumulative family: the cuts of the {family} family do not lie "
            "on one latent line. Leave out either cuts or family."
        )
    return cuts


def _varying_terms(cuts: Cuts, strict: bool) -> Predictor:
    if not isinstance(cuts, VaryingCuts):
        return Predictor()
    varying = parse_predictor(cuts.formula, "formula of VaryingCuts", strict=strict)
    if varying.groups or varying.monotonic or not varying.terms:
        raise FormulaError(
            f'VaryingCuts takes fixed predictors, such as "x + z", not {cuts.formula!r}. '
            "For cuts that vary by group, use PooledCuts or SeparateCuts."
        )
    return varying
