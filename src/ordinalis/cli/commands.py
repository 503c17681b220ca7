"""The commands: each turns its flags into one call of the library."""

from collections.abc import Callable
from inspect import signature
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option, Typer, echo

import ordinalis as od
from ordinalis.cli import options as o, values
from ordinalis.cli.options import column, option
from ordinalis.cli.running import Run, running
from ordinalis.errors import OrdinalisError

# Rich's help would take most of the time that a person will wait for it.
app = Typer(
    rich_markup_mode=None,
    add_completion=False,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def command(*groups: Callable[..., None], **settings: Any) -> Callable[[Callable[..., Any]], None]:
    """Register a function of a `Run` and its own flags, which returns the result to print.

    The command also takes the flags of `groups`, and those of sampling and output. The function
    finds their values in its `Run`.
    """

    def register(function: Callable[..., Any]) -> None:
        def call(context: Context, **flags: Any) -> None:
            with running(context) as run:
                run.finish(function(run, **{name: flags[name] for name in own}))

        own = list(signature(function).parameters)[1:]
        call.__signature__ = o.joined(function, *groups, o.sampling, o.output)  # type: ignore[attr-defined]
        name = function.__name__.replace("_", "-")
        app.command(name, help=function.__doc__, context_settings=settings)(call)

    return register


def _show_version(wanted: bool) -> None:
    if wanted:
        echo(f"ordinalis {od.__version__}")
        raise Exit


@app.callback()
def ordinalis(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Bayesian models for ordered answers: ratings, surveys, clinical scales and Give-N trials.

    \b
    Examples:
      ordinalis rank ratings.csv --item product --rating stars --report ranking.html
      ordinalis survey export.csv --items easy,useful --by version
      ordinalis fit trial.csv "score ~ arm + age"

    Results go to standard output, and notes to standard error. The exit status is 0, 2 for bad
    input, or 3 when the checks fail. Each command has its own --help.
    """


@command(o.table, o.answers)
def fit(
    run: Run,
    formula: Annotated[str, Argument(metavar="FORMULA", help='Such as "y ~ x + (1 | group)".')],
    family: Annotated[str, option("NAME", "cumulative, sequential or adjacent.")] = "cumulative",
    scale: Annotated[str | None, option("TERMS", "Predictors of the answers' spread.")] = None,
    cuts: Annotated[str, option("KIND", f"{values.CUTS}.")] = "free",
    counts: Annotated[
        list[str] | None,
        option("N1,N2,...", "Columns that count each level, lowest first, in place of answers."),
    ] = None,
) -> Any:
    """Fit an ordinal regression.

    \b
    Examples:
      ordinalis fit wine.csv "rating ~ temp + (1 | judge)" --seed 1
      ordinalis fit poll.csv "pain ~ arm" --levels None,Mild,Severe --missing -99
      ordinalis fit poll.csv '`How was it?` ~ age' --cuts separate:country --format csv
      ordinalis fit films.csv "stars ~ genre" --counts n1,n2,n3,n4,n5
    """
    model: dict[str, Any] = {"scale": scale, "family": family, "cuts": values.cuts(cuts)}
    return od.fit(
        formula, run.data, counts=run.columns(counts), **model, **run.reading, **run.sampling
    )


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


@command(o.table, o.answers, allow_extra_args=True)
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
    survey_weights: Annotated[str | None, column("Whom each respondent stands for.")] = None,
    strata: Annotated[str | None, column("The strata of the sample.")] = None,
    clusters: Annotated[str | None, column("The clusters that were sampled.")] = None,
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
    waves = dict(map(values.item_waves, item_waves or ()))
    names = list(waves) or run.columns([*(items or ()), *run.extra_words]) or []
    banner = run.columns(by) or []
    roles: dict[str, Any] = {"wave": wave, "respondent": respondent}
    roles |= {"survey_weights": survey_weights, "strata": strata, "clusters": clusters}
    settings = run.reading | run.sampling | {"top": top, "dropout": dropout, "title": title}
    if item_levels:
        own = dict(values.item_levels(text, names) for text in item_levels)
        settings["levels"] = dict.fromkeys(names, settings["levels"]) | own
    groups = banner[0] if len(banner) == 1 else banner or None
    return od.survey(
        run.data, items=waves or names, by=groups, reference=reference, **roles, **settings
    )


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
) -> Any:
    """Score children's number knowledge from Give-N trials.

    Leave out --asked and --given if each child has one row, with a column for each trial.

    \b
    Examples:
      ordinalis give-n trials.csv --child id --asked request --given answer --toys 15
      ordinalis give-n sheet.xlsx --child id --toys 10 --missing DNF --report children.html
      ordinalis give-n visits.csv --child id,months --toys 10 --exclude exclude --keep months
    """
    names = run.columns(child) or ["child"]
    roles: dict[str, Any] = {"child": names, "asked": asked, "given": given, "task": task}
    scoring: dict[str, Any] = {"five_knower": five_knower, "rule": rule, "cardinal": cardinal}
    settings = run.reading | run.sampling
    settings |= {"whole_bowl": values.labels(whole_bowl), "exclude": values.exclusions(exclude)}
    settings |= {"keep": run.columns(keep), "merge_sessions": merge_sessions}
    return od.give_n(run.data, toys=values.toys(toys), stage=stage, **roles, **scoring, **settings)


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
