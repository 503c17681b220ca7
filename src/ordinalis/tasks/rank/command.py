"""`ordinalis rank`."""

from typing import Annotated, Any

from typer import Option

import ordinalis as od
from ordinalis.cli import options as o
from ordinalis.cli.commands import command
from ordinalis.cli.options import column, option
from ordinalis.cli.running import Run


@command(o.table, o.answers)
def rank(
    run: Run,
    item: Annotated[str, column("What was rated.")],
    rating: Annotated[str | None, column("The ratings, one in each row.")] = None,
    counts: Annotated[
        list[str] | None, option("N1,N2,...", "Or the columns that count each level, worst first.")
    ] = None,
    rater: Annotated[str | None, column("Who rated; some raters are more generous.")] = None,
    prompt: Annotated[str | None, column("The prompt or task; some are easier.")] = None,
    rater_cuts: Annotated[
        bool, Option("--rater-cuts", help="Let each rater use the scale in their own way.")
    ] = False,
) -> Any:
    """Rank items by their ratings.

    Each item has a quality and a polarisation, pooled so that one five-star review does not win.

    \b
    Examples:
      ordinalis rank ratings.csv --item product --rating stars --report ranking.html
      ordinalis rank films.csv --item title --counts n1,n2,n3,n4,n5 --format csv
      ordinalis rank scores.csv --item model --rating score --rater judge --prompt prompt
    """
    names = run.columns(counts)
    roles: dict[str, Any] = {"item": item, "rating": rating, "rater": rater, "prompt": prompt}
    settings = run.reading | run.sampling
    return od.rank(run.data, counts=names, rater_cuts=rater_cuts, **roles, **settings)
