"""`ordinalis power`."""

from typing import Annotated, Any

from typer import Option

import ordinalis as od
from ordinalis.cli import options as o, values
from ordinalis.cli.commands import command
from ordinalis.cli.options import option
from ordinalis.cli.running import Run


@command()
def power(
    run: Run,
    control: Annotated[
        list[str],
        option(
            "A,B,C",
            "The control arm's shares or counts, lowest level first. With --visits, give it once "
            "for each level at the visit before.",
        ),
    ],
    odds_ratio: Annotated[
        float, option("RATIO", "The treatment's odds ratio for a better answer.")
    ],
    n: Annotated[list[str], option("N,N,...", "Total sample sizes to try.", "--n")],
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="Better answers are the lower ones.")
    ] = False,
    allocation: Annotated[float, option("SHARE", "The share that is treated.")] = 0.5,
    visits: Annotated[
        list[str] | None, option("N|T1,T2,...", "How many visits follow the baseline, or when.")
    ] = None,
    baseline: Annotated[
        list[str] | None, option("A,B,C", "With --visits, the shares that start at each level.")
    ] = None,
    level: Annotated[
        int | None, option("K", "With --visits, time counts at this level (from 1) or better.")
    ] = None,
    sceptical: Annotated[
        float | None, option("RATIO", "A prior with 95% between this odds ratio and its inverse.")
    ] = None,
    priors: o.Priors = None,
    alpha: Annotated[float, option("RATE", "An effect is found if 1 - RATE excludes 0.")] = 0.05,
    simulations: Annotated[int, option("N", "Trials to simulate at each size.", min=2)] = 1000,
    draws: o.Draws = 500,
) -> Any:
    """Simulate a two-arm trial's power by sample size.

    \b
    Examples:
      ordinalis power --control 0.2,0.5,0.3 --odds-ratio 2 --n 100,200,400
      ordinalis power --control 10,15,15,20,20,10,10 --odds-ratio 1.5 --lower-is-better --n 600
      ordinalis power --control 1,0,0 --control 5,80,15 --control 0,5,95 --baseline 0,1,0
                      --visits 14 --odds-ratio 1.5 --n 200,400
    """
    from ordinalis.cli.priors import read_priors

    times = values.numbers("--visits", visits or [])
    rows = [values.numbers("--control", [row]) for row in control]
    return od.power(
        control=rows if visits else [share for row in rows for share in row],
        odds_ratio=odds_ratio,
        n=values.numbers("--n", n),
        lower_is_better=lower_is_better,
        allocation=allocation,
        visits=times[0] if len(times) == 1 else times or None,
        baseline=values.numbers("--baseline", baseline) if baseline else None,
        level=level,
        sceptical=sceptical,
        priors=read_priors(priors or ()),
        alpha=alpha,
        simulations=simulations,
        **run.sampling,
    )
