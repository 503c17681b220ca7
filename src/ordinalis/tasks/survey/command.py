"""`ordinalis survey`."""

from typing import Annotated, Any

from typer import Option

import ordinalis as od
from ordinalis.cli import options as o, values
from ordinalis.cli.commands import command
from ordinalis.cli.options import column, option
from ordinalis.cli.running import Run
from ordinalis.errors import OrdinalisError


@command(o.table, o.answers, o.design, writes={"xlsx": "to_excel"}, allow_extra_args=True)
def survey(
    run: Run,
    items: Annotated[
        list[str] | None, option("A,B,...", "The columns of answers, by commas or spaces.")
    ] = None,
    by: Annotated[
        list[str] | None, option("A,B,...", "Groups to compare. Several columns make a banner.")
    ] = None,
    wave: Annotated[str | None, column("Times, each compared with the one before.")] = None,
    respondent: Annotated[str | None, column("Pairs the answers of one person.")] = None,
    top: Annotated[
        int | None,
        option("N", "Levels in the top box: by default 2, or 1 on a short scale.", min=1),
    ] = None,
    reference: Annotated[str | None, option("GROUP", "The group to compare others with.")] = None,
    dropout: Annotated[
        bool, Option("--dropout/--no-dropout", help="Allow for people who miss a wave.")
    ] = True,
    item_levels: Annotated[
        list[str] | None, option("ITEM=A,B,C", "One item's own --levels. It may be repeated.")
    ] = None,
    item_waves: Annotated[
        list[str] | None,
        option("ITEM=A,B", "In place of --items: an item's column in each wave. May be repeated."),
    ] = None,
    title: Annotated[str | None, option("TEXT", "The heading of the report and workbook.")] = None,
    interval: o.Interval = 0.95,
    xlsx: Annotated[str | None, option("FILE.xlsx", "Also write the banner as a workbook.")] = None,
) -> Any:
    """Summarise a questionnaire, and compare groups.

    \b
    Examples:
      ordinalis survey export.csv --items Q1,Q2,Q3 --by country --report survey.html
      ordinalis survey form.csv --items "Was it easy?" "Was it quick?" --missing "Don't know"
      ordinalis survey panel.csv --items trust --wave month --respondent id
      ordinalis survey poll.sav --items Q1,Q2 --by age,region --survey-weights w --xlsx banner.xlsx
    """
    if xlsx is not None:
        from ordinalis.tasks.survey.workbook import require_openpyxl

        require_openpyxl()
    if bool(items) == bool(item_waves) or (item_waves and run.extra_words):
        raise OrdinalisError("Give the columns of answers in either --items or --item-waves.")
    waves = dict(map(_item_waves, item_waves or ()))
    names = list(waves) or run.columns([*(items or ()), *run.extra_words]) or []
    banner = run.columns(by) or []
    roles: dict[str, Any] = {"wave": wave, "respondent": respondent}
    settings: dict[str, Any] = {**run.reading, **run.sampling, "interval": interval}
    settings |= {"top": top, "dropout": dropout, "title": title}
    settings["levels"] = values.levels_by_item(settings["levels"], item_levels, names)
    groups = banner[0] if len(banner) == 1 else banner or None
    return od.survey(
        run.data, items=waves or names, by=groups, reference=reference, **roles, **settings
    )


def _item_waves(text: str) -> tuple[str, list[str]]:
    """Read "ITEM=BEFORE,AFTER"."""
    item, _, names = text.partition("=")
    if not item.strip() or len(columns := values.split(names)) < 2:
        raise OrdinalisError(
            f'--item-waves takes a name and its column in each wave, as in "trust=q1_pre,q1_post", '
            f"not {text!r}."
        )
    return item.strip(), columns
