"""Which variables of a model take a prior, and which priors suit each."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from ordinalis.errors import FormulaError
from ordinalis.spec import priors as p
from ordinalis.spec.cuts import Cuts, PooledCuts, VaryingCuts
from ordinalis.spec.formula import Predictor
from ordinalis.words import abridged

_UNBOUNDED = (p.Normal, p.StudentT, p.Flat)
_SCALAR = (*_UNBOUNDED, p.HalfNormal, p.Exponential, p.Uniform, p.Fixed)
_SUITS: dict[str, tuple[type, ...]] = {
    "cut": (p.InducedDirichlet, *_UNBOUNDED),
    "cut_base": (p.Dirichlet,),
    "cut_spread": _SCALAR,
    "coef": _SCALAR,
    "scale_coef": (*_SCALAR, p.GammaPrecision),
    "gap_coef": _SCALAR,
    "sd": (*_SCALAR, p.GammaPrecision),
    "cor": (p.LKJ,),
    "effect": _UNBOUNDED,
    "steps": (p.Dirichlet,),
}
_BY_ELEMENT = ("coef", "scale_coef", "gap_coef", "sd", "effect")


def variable_kinds(location: Predictor, scale: Predictor, cuts: Cuts) -> dict[str, str]:
    """Return the variables that may take a prior, each with its kind, such as "sd" for `sd_g`.

    Whether `cor_g` exists can depend on the number of levels of a slope, which needs the data.
    """
    names = ["cut_base", "cut_spread"] if isinstance(cuts, PooledCuts) else ["cut"]
    kinds = {name: name for name in names + ["gap_coef"] * isinstance(cuts, VaryingCuts)}
    for prefix, predictor in (("", location), ("scale_", scale)):
        kinds[f"{prefix}coef"] = f"{prefix}coef"
        for group in predictor.groupings:
            kinds |= {f"{prefix}{kind}_{group}": kind for kind in ("sd", "cor", "effect")}
        kinds |= {f"{prefix}steps_{term.column}": "steps" for term in predictor.monotonic}
    return kinds


def split_key(key: str, variables: Iterable[str]) -> tuple[str, str | None] | None:
    """Return the variable that `key` names and the label in its brackets, or None if unknown."""
    # Longest first, since the name of a group may itself hold brackets.
    for name in sorted(variables, key=len, reverse=True):
        if key == name:
            return name, None
        if key.startswith(f"{name}[") and key.endswith("]"):
            return name, key[len(name) + 1 : -1]
    return None


def unknown_key(key: str, valid: list[str]) -> FormulaError:
    """Return the error for a key of `priors` that names nothing in the model."""
    close = get_close_matches(key, valid, n=1)
    shown = abridged(valid, most=40)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return FormulaError(f"priors has the unknown key {key!r}.{hint} The valid keys are: {shown}.")


def check_priors(priors: Mapping[Any, Any], kinds: Mapping[str, str]) -> None:
    """Raise unless each prior suits its variable.

    Unknown keys are left for the design to refuse, since only it can list the valid ones.
    """
    named = set()
    for key, prior in priors.items():
        if not isinstance(key, str) or not isinstance(prior, p.Prior):
            raise FormulaError(
                'priors must map names to priors, as in {"coef": od.Normal(0, 1)}, '
                f"not {key!r} to {prior!r}."
            )
        if key == "cut" and "cut_base" in kinds:
            raise FormulaError(
                "Pooled cuts are drawn from their population, so 'cut' takes no prior. "
                "Set priors on 'cut_base' and 'cut_spread'."
            )
        if (found := split_key(key, kinds)) is not None:
            _check_prior(key, prior, kinds[found[0]], *found)
            named.add(found[0])
    for name in sorted(named):
        if kinds[name] in ("sd", "cor"):
            effect = name.replace(f"{kinds[name]}_", "effect_", 1)
            if effect in named:
                raise FormulaError(
                    f"A prior on {effect!r} replaces the population of effects, so there is no "
                    f"{name!r}. Keep one of the two priors."
                )


def require_suited(key: str, prior: Any, suited: tuple[type, ...]) -> None:
    """Raise unless the prior is of one of the `suited` classes."""
    if not isinstance(prior, suited):
        names = ", ".join(kind.__name__ for kind in suited)
        raise FormulaError(f"{prior} does not suit {key!r}, which takes: {names}.")


def _check_prior(key: str, prior: p.Prior, kind: str, name: str, label: str | None) -> None:
    if label is not None and kind not in _BY_ELEMENT:
        raise FormulaError(f"{name!r} takes one prior as a whole, so {key!r} is not a valid key.")
    require_suited(key, prior, _SUITS[kind])
    below_zero = isinstance(prior, p.Uniform) and prior.lower < 0
    at_zero = isinstance(prior, p.Fixed) and prior.value <= 0
    if kind in ("sd", "cut_spread") and (below_zero or at_zero):
        raise FormulaError(
            f"{prior} does not suit {key!r}, which is positive. For no variation between groups, "
            "leave them out of the model."
        )
