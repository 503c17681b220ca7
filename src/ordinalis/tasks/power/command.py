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
        list[str], option("A,B,C", "The control arm's shares or counts, lowest level first.")
    ],
    odds_ratio: Annotated[
        float, option("RATIO", "The treatment's odds ratio for a better answer.")
    ],
    n: Annotated[list[str], option("N,N,...", "Total sample sizes to try.", "--n")],
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="Better answers are the lower ones.")
    ] = False,
    allocation: Annotated[float, option("SHARE", "The share that is treated.")] = 0.5,
    alpha: Annotated[float, option("RATE", "An effect is found if 1 - RATE excludes 0.")] = 0.05,
    simulations: Annotated[int, option("N", "Trials to simulate at each size.", min=2)] = 1000,
    draws: o.Draws = 500,
) -> Any:
    """Simulate a two-arm trial's power by sample size.

    \b
    Examples:
      ordinalis power --control 0.2,0.5,0.3 --odds-ratio 2 --n 100,200,400
      ordinalis power --control 10,15,15,20,20,10,10 --odds-ratio 1.5 --lower-is-better --n 600
    """
    return od.power(
        control=values.numbers("--control", control),
        odds_ratio=odds_ratio,
        n=values.numbers("--n", n),
        lower_is_better=lower_is_better,
        allocation=allocation,
        alpha=alpha,
        simulations=simulations,
        **run.sampling,
    )
