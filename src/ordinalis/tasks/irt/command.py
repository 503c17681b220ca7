"""`ordinalis irt` and `ordinalis score`."""

from typing import Annotated, Any

from typer import Argument, Exit

import ordinalis as od
from ordinalis.cli import options as o, values
from ordinalis.cli.commands import command
from ordinalis.cli.options import column, option
from ordinalis.cli.running import CHECKS_FAILED, Run
from ordinalis.errors import OrdinalisError


@command(o.table, o.answers, writes={"scores": "write_scores"}, allow_extra_args=True)
def irt(
    run: Run,
    items: Annotated[
        list[str] | None, option("A,B,...", "The items of one trait, by commas or spaces.")
    ] = None,
    trait: Annotated[
        list[str] | None,
        option("NAME=A,B,...", "In place of --items: a trait and its items. It may be repeated."),
    ] = None,
    by: Annotated[str | None, column("Groups to compare, and to test the items in.")] = None,
    reference: Annotated[
        str | None, option("GROUP", "The group to compare others with; by default, the largest.")
    ] = None,
    respondent: Annotated[str | None, column("Names the rows in --scores.")] = None,
    family: Annotated[
        str, option("NAME", "cumulative (graded response) or adjacent (partial credit).")
    ] = "cumulative",
    item_levels: Annotated[
        list[str] | None, option("ITEM=A,B,C", "One item's own --levels. It may be repeated.")
    ] = None,
    interval: o.Interval = 0.95,
    scores: Annotated[str | None, option("FILE.csv", "Also write each person's scores.")] = None,
) -> Any:
    """Calibrate a questionnaire's items, and score the traits that they measure.

    \b
    Examples:
      ordinalis irt answers.csv --items Q1,Q2,Q3,Q4 --report scale.html
      ordinalis irt answers.csv --trait calm=C1,C2,C3 --trait drive=D1,D2,D3 --scores scores.csv
      ordinalis irt answers.sav --items Q1,Q2,Q3,Q4,Q5 --by country
    """
    if bool(items) == bool(trait) or (trait and run.extra_words):
        raise OrdinalisError("Give the columns of answers in either --items or --trait.")
    traits = {"trait": run.columns([*items, *run.extra_words]) or []} if items else {}
    for text in trait or ():
        name, _, names = (part.strip() for part in text.partition("="))
        if not name or not names or name in traits:
            raise OrdinalisError(
                f'--trait takes a new name and its items, as in "calm=C1,C2,C3", not {text!r}.'
            )
        traits[name] = run.columns([names]) or []
    settings: dict[str, Any] = run.reading | run.sampling | {"family": family, "interval": interval}
    columns = [name for own in traits.values() for name in own]
    settings["levels"] = values.levels_by_item(settings["levels"], item_levels, columns)
    return od.irt(run.data, traits, by=by, reference=reference, respondent=respondent, **settings)


@command(o.table, fits=False)
def score(
    run: Run,
    calibration: Annotated[str, Argument(metavar="CALIBRATION", help="What irt --save wrote.")],
) -> None:
    """Score new people with a saved questionnaire, as CSV.

    \b
    Examples:
      ordinalis irt answers.csv --items Q1,Q2,Q3,Q4 --save scale.fit
      ordinalis score new.csv scale.fit > scores.csv
    """
    if not isinstance(fit := od.load(calibration), od.TraitFit):
        raise OrdinalisError(f"{calibration!r} is no calibration. Write one with irt --save.")
    run.write_csv(fit.score(run.data, **run.reading))
    if not fit.diagnose().ok:
        run.tell("The calibration failed its checks, so these scores may be wrong.")
        raise Exit(CHECKS_FAILED)
