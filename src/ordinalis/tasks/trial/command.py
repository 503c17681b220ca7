"""`ordinalis trial`."""

from typing import Annotated, Any

from typer import Option

import ordinalis as od
from ordinalis.cli import options as o, values
from ordinalis.cli.commands import command
from ordinalis.cli.options import column, option
from ordinalis.cli.running import Run
from ordinalis.errors import OrdinalisError


@command(o.table)
def trial(
    run: Run,
    outcome: Annotated[str, column("The ordered outcome.")],
    arm: Annotated[str, column("The arm that each patient was randomised to.")],
    control: Annotated[str | None, option("ARM", "The arm to compare with.")] = None,
    better: Annotated[str | None, option("higher|lower", "The good end of the scale.")] = None,
    adjust: Annotated[str | None, option("TERMS", 'Baseline covariates: "age + sex".')] = None,
    utilities: Annotated[
        list[str] | None, option("U1,U2,...", "What each level is worth, lowest level first.")
    ] = None,
    by: Annotated[list[str] | None, option("A,B", "Columns of subgroups.")] = None,
    sceptical: Annotated[
        float | None, option("RATIO", "A prior with 95% between this odds ratio and its inverse.")
    ] = None,
    odds_ratio_above: Annotated[
        float | None, option("RATIO", "Also give the chance that the odds ratio exceeds this.")
    ] = None,
    time: Annotated[
        str | None, column("The time of each visit; the first is the baseline.")
    ] = None,
    patient: Annotated[list[str] | None, column("Whose visit each row is.")] = None,
    absorbing: Annotated[
        list[str] | None, option("A,B", "Levels, such as death, that end a patient's record.")
    ] = None,
    schedule: Annotated[
        list[str] | None, option("T1,T2,...", "The planned times; by default found from the data.")
    ] = None,
    occupancy: Annotated[
        bool, Option("--occupancy", help="With --format csv, write each level's chance over time.")
    ] = False,
    priors: o.Priors = None,
    interval: o.Interval = 0.95,
    levels: Annotated[
        list[str] | None, option("A,B,C", "The outcome's levels, from lowest to highest.")
    ] = None,
    weights: Annotated[str | None, column("How many patients each row stands for.")] = None,
    draws: Annotated[
        int | None, option("N", "Draws in each chain: 1000, or 500 with many visits.", min=1)
    ] = None,
) -> Any:
    """Compare the arms of a randomised trial, at one visit or over many.

    \b
    Examples:
      ordinalis trial stroke.csv --outcome mrs --arm arm --better lower --adjust "age + sex"
      ordinalis trial pain.csv --outcome relief --arm drug --control A --by sex --report trial.html
      ordinalis trial days.csv --outcome state --arm arm --time day --patient id --absorbing dead
    """
    from ordinalis.cli.priors import read_priors

    if occupancy:
        if time is None:
            raise OrdinalisError("--occupancy needs repeated visits: `time` and `patient`.")
        run.csv_table = lambda result: result.occupancy
    return od.trial(
        run.data,
        outcome=outcome,
        arm=arm,
        control=control,
        better=better,
        adjust=adjust,
        utilities=values.numbers("--utilities", utilities) if utilities else None,
        by=run.columns(by),
        sceptical=sceptical,
        priors=read_priors(priors or ()),
        odds_ratio_above=odds_ratio_above,
        time=time,
        patient=run.columns(patient),
        absorbing=values.labels(absorbing),
        schedule=values.numbers("--schedule", schedule) if schedule else None,
        interval=interval,
        **run.reading,
        **run.sampling,
    )
