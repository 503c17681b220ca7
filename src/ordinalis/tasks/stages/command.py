"""`ordinalis give-n`."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Option

import ordinalis as od
from ordinalis.cli import options as o, values
from ordinalis.cli.commands import command
from ordinalis.cli.options import column, option
from ordinalis.cli.running import Run
from ordinalis.errors import OrdinalisError


@command(o.table)
def give_n(
    run: Run,
    toys: Annotated[
        list[str], option("N", "How many toys the bowl holds; or by --task, as in A=10,B=15.")
    ],
    child: Annotated[
        list[str] | None, option("COLUMN", "Names the child; or several, as id,session.")
    ] = None,
    asked: Annotated[str | None, column("The number asked for.")] = None,
    given: Annotated[str | None, column("The number handed over, or 'all'.")] = None,
    task: Annotated[str | None, column("Tasks that share each child's stage.")] = None,
    stage: Annotated[
        str, option("PRIOR", 'equal, estimated, or predictors such as "age + language".')
    ] = "equal",
    five_knower: Annotated[
        bool, Option("--five-knower", help="Put a stage between four and cardinal.")
    ] = False,
    near_misses: Annotated[
        bool | None,
        Option(
            "--near-misses/--no-near-misses",
            help="Allow slips, and wrong answers that grow with the request. By default, only if "
            "the trials call for them.",
            show_default=False,
        ),
    ] = None,
    rule: Annotated[
        str, option("NAME", "The conventional score's test of false gives: ratio or once.")
    ] = "ratio",
    cardinal: Annotated[
        int | None, option("N", "The number from which the conventional score is cardinal.")
    ] = None,
    whole_bowl: Annotated[
        list[str] | None, option("WORD", "Your own words for 'all', such as tous.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        option("COLUMN", "Marks rows to leave out by yes or 1; or give the marks, as COLUMN=A,B."),
    ] = None,
    keep: Annotated[
        list[str] | None, option("A,B", "Columns to carry into the table, such as age.")
    ] = None,
    merge_sessions: Annotated[
        bool, Option("--merge-sessions", help="Give one score to a child with several sessions.")
    ] = False,
    estimates: Annotated[
        bool, Option("--estimates", help="Make the CSV a table of parameters, not of children.")
    ] = False,
    interval: o.Interval = 0.95,
) -> Any:
    """Score children's number knowledge from Give-N trials.

    Leave out --asked and --given if each child has one row, with a column for each trial.

    \b
    Examples:
      ordinalis give-n trials.csv --child id --asked request --given answer --toys 15
      ordinalis give-n sheet.xlsx --child id --toys 10 --missing DNF --report children.html
      ordinalis give-n visits.csv --child id,months --toys 10 --exclude exclude --keep months
    """
    if estimates:
        run.csv_table = lambda fit: fit.summary().reset_index()
    names = run.columns(child) or ["child"]
    roles: dict[str, Any] = {"child": names, "asked": asked, "given": given, "task": task}
    scoring: dict[str, Any] = {"five_knower": five_knower, "rule": rule, "cardinal": cardinal}
    settings = run.reading | run.sampling
    settings |= {"whole_bowl": values.labels(whole_bowl), "exclude": _exclusions(exclude)}
    settings |= {"keep": run.columns(keep), "merge_sessions": merge_sessions}
    settings |= {"near_misses": near_misses, "interval": interval}
    return od.give_n(run.data, toys=_toys(toys), stage=stage, **roles, **scoring, **settings)


def _toys(given: Sequence[str]) -> Any:
    """Return the size of the bowl from "10", or the sizes by task from "A=10,B=15".

    Further numbers list a task's possible answers, as in "give=15,cards=1,2,3,10".
    """
    pieces = [piece for text in given for piece in values.split(text)]
    if len(pieces) == 1 and "=" not in pieces[0]:
        return values.numbers("--toys", pieces)[0]
    if not pieces or "=" not in pieces[0]:
        raise OrdinalisError(
            f"--toys takes one number, or one for each value of --task, as in A=10,B=15; not "
            f"{','.join(given)!r}."
        )
    by_task: dict[str, list[Any]] = {}
    for piece in pieces:
        name, sign, size = piece.rpartition("=")
        if sign:
            task = name.strip()
            if task in by_task:
                raise OrdinalisError(f"--toys names the task {task!r} twice.")
        by_task.setdefault(task, []).extend(values.numbers("--toys", [size]))
    return by_task


def _exclusions(given: Sequence[str] | None) -> dict[str, list[str] | None]:
    """Return the marks by column, from flags such as "exclude" and "status=pilot,fussy"."""
    marks: dict[str, list[str] | None] = {}
    for text in given or ():
        name, sign, listed = text.partition("=")
        if sign:
            marks[name.strip()] = [
                *(marks.get(name.strip()) or ()),
                *(values.split(listed) or [""]),
            ]
        else:
            marks |= dict.fromkeys(values.split(text))
    return marks
