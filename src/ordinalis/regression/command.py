"""`ordinalis fit`."""

from dataclasses import MISSING, fields
from typing import Annotated, Any

from typer import Argument, Option

import ordinalis as od
from ordinalis.cli import options as o
from ordinalis.cli.commands import command
from ordinalis.cli.options import option
from ordinalis.cli.running import Run
from ordinalis.errors import OrdinalisError

_CUTS = "pinned, equidistant, symmetric, separate:COLUMN, pooled:COLUMN or varying:TERMS"


@command(o.table, o.answers, o.design)
def fit(
    run: Run,
    formula: Annotated[str, Argument(metavar="FORMULA", help='Such as "y ~ x + (1 | group)".')],
    family: Annotated[str, option("NAME", "Such as sequential or adjacent.")] = "cumulative",
    scale: Annotated[str | None, option("TERMS", "Predictors of the answers' spread.")] = None,
    cuts: Annotated[str, option("KIND", f"Such as {_CUTS}.")] = "free",
    counts: Annotated[
        list[str] | None,
        option("N1,N2,...", "Columns that count each level, lowest first, in place of answers."),
    ] = None,
    priors: o.Priors = None,
    mle: Annotated[
        bool, Option("--mle", help="Fit by maximum likelihood, with no priors or sampling.")
    ] = False,
    nodes: Annotated[
        int | None, option("N", "With --mle: quadrature nodes; 1 is Laplace's method.", min=1)
    ] = None,
    interval: o.Interval = 0.95,
    slim: Annotated[
        bool, Option("--slim", help="With --save: keep no rows and fewer draws, only to predict.")
    ] = False,
    forget: Annotated[
        list[str] | None, option("COLUMNS", "With --slim: groups whose labels are not kept.")
    ] = None,
) -> Any:
    """Fit an ordinal regression.

    \b
    Examples:
      ordinalis fit wine.csv "rating ~ temp + (1 | judge)" --seed 1
      ordinalis fit wine.csv "rating ~ temp + (1 | judge)" --mle
      ordinalis fit wine.csv "rating ~ temp" --priors "coef=Normal(0, 1)"
      ordinalis fit poll.csv "pain ~ arm" --levels None,Mild,Severe --missing -99
      ordinalis fit poll.csv '`How was it?` ~ age' --cuts separate:country --format csv
      ordinalis fit films.csv "stars ~ genre" --counts n1,n2,n3,n4,n5
    """
    from ordinalis.cli.priors import read_priors

    if mle and priors:
        raise OrdinalisError("Maximum likelihood has no priors. Leave out --mle or --priors.")
    if nodes is not None and not mle:
        raise OrdinalisError("--nodes is for maximum likelihood. Add --mle, or leave it out.")
    if slim and (mle or not run.is_saving):
        remedy = "Leave out --mle or --slim." if mle else "Add --save FILE."
        raise OrdinalisError(f"--slim is for saving a Bayesian fit. {remedy}")
    if forget and not slim:
        raise OrdinalisError("--forget is for a slim fit. Add --slim, or leave it out.")
    model: dict[str, Any] = {"scale": scale, "family": family, "cuts": _cuts(cuts)}
    model |= {"counts": run.columns(counts), "interval": interval}
    if mle:
        return od.mle(formula, run.data, nodes=nodes, **model, **run.reading)
    model["priors"] = read_priors(priors or ())
    result = od.fit(formula, run.data, **model, **run.reading, **run.sampling)
    if slim:
        run.written["save"] = result.slim(forget=run.columns(forget))
    return result


def _cuts(text: str) -> Any:
    """Return the cuts that "pinned" or "pooled:rater" stands for."""
    from ordinalis.model.cuts.base import CUTS

    keyword, _, subject = (part.strip() for part in text.partition(":"))
    choices = []
    for kind in CUTS.values():
        needed = [field.name for field in fields(kind) if field.default is MISSING]
        if kind.keyword == keyword.lower() and bool(needed) == bool(subject):
            return kind(*filter(None, [subject]))
        choices.append(":".join([kind.keyword, *map(str.upper, needed)]))
    raise OrdinalisError(f"--cuts must be one of {', '.join(choices)}; not {text!r}.")
