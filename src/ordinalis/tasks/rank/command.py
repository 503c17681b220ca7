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
    item: Annotated[
        list[str], option("COLUMN[,COLUMN]", "What was rated, or the two things compared.")
    ],
    rating: Annotated[str | None, column("The ratings, one in each row.")] = None,
    counts: Annotated[
        list[str] | None, option("N1,N2,...", "Or the columns that count each level, worst first.")
    ] = None,
    rater: Annotated[str | None, column("Who rated; some raters are harsher, or noisier.")] = None,
    prompt: Annotated[str | None, column("The prompt or task; some are easier.")] = None,
    by: Annotated[str | None, column("Categories, within each of which to rank as well.")] = None,
    rater_cuts: Annotated[
        bool, Option("--rater-cuts", help="Let each rater use the scale in their own way.")
    ] = False,
    interval: o.Interval = 0.95,
) -> Any:
    """Rank items by their ratings, or by comparisons of two.

    Each item has a quality and a polarisation, pooled so that one five-star review does not win.

    \b
    Examples:
      ordinalis rank ratings.csv --item product --rating stars --report ranking.html
      ordinalis rank films.csv --item title --counts n1,n2,n3,n4,n5 --format csv
      ordinalis rank scores.csv --item model --rating score --rater judge --prompt prompt
      ordinalis rank battles.csv --item model_a,model_b --rating winner --by category
    """
    # A comma may belong to the name of the one column.
    is_one = len(item) == 1 and ("," not in item[0] or item[0] in _column_names(run, item))
    roles: dict[str, Any] = {"item": item if is_one else run.columns(item), "rating": rating}
    roles |= {"counts": run.columns(counts), "rater": rater, "prompt": prompt, "by": by}
    run.csv_table = _with_categories
    settings = run.reading | run.sampling
    return od.rank(run.data, rater_cuts=rater_cuts, interval=interval, **roles, **settings)


def _column_names(run: Run, wanted: list[str]) -> list[str]:
    from ordinalis.io.reading.tables import column_names

    return column_names(run.data, wanted)


def _with_categories(ranking: Any) -> Any:
    """Return the whole ranking, whose `category` is empty, and then that within each category."""
    from ordinalis.tasks.rank.categories import joined_tables

    parts = {name: part.table for name, part in ranking.within.items()}
    return (
        joined_tables(ranking.table, {"": ranking.table, **parts}) if ranking.by else ranking.table
    )
