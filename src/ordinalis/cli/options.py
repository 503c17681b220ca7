"""The arguments and options that several commands share."""

from collections.abc import Callable
from enum import StrEnum
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import Argument, Context, Option


class Format(StrEnum):
    """How results are written to standard output."""

    table = "table"
    csv = "csv"
    json = "json"


def option(metavar: str, meaning: str, *names: str, **settings: Any) -> Any:
    """Describe an option that takes a value."""
    return Option(*names, metavar=metavar, help=meaning, **settings)


def column(meaning: str) -> Any:
    """Describe an option that names a column."""
    return option("COLUMN", meaning)


def joined(*functions: Callable[..., Any]) -> Signature:
    """Return the signature that gives Typer the flags of all the functions.

    Of two flags with one name the first wins. A `run` gives way to Typer's context.
    """
    flags = {"run": Parameter("context", Parameter.KEYWORD_ONLY, annotation=Context)}
    for function in functions:
        for name, flag in signature(function).parameters.items():
            flags.setdefault(name, flag.replace(kind=Parameter.KEYWORD_ONLY))
    # Arguments are typed in the order of the signature, and FILE comes first.
    return Signature(sorted(flags.values(), key=lambda flag: flag.name != "file"))


Draws = Annotated[int, option("N", "Draws in each chain.", min=1)]
Priors = Annotated[
    list[str] | None, option("NAME=PRIOR", 'Such as "coef=Normal(0, 1)". May be repeated.')
]
Interval = Annotated[float, option("SHARE", "The probability that each interval holds.")]

# Each function below is a group of flags. Typer reads its signature, and nothing calls it.


def table(
    file: Annotated[
        str,
        Argument(metavar="FILE", help="A CSV, TSV, xlsx, Parquet, JSON, SPSS or Stata file."),
    ],
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook.")] = None,
    encoding: Annotated[
        str | None, option("NAME", "The encoding of text that is not Unicode, such as cp1251.")
    ] = None,
    missing: Annotated[
        list[str] | None, option("A,B", "Values that mean no answer, such as -99.")
    ] = None,
) -> None:
    """The flags of a command that reads a file."""


def answers(
    levels: Annotated[
        list[str] | None,
        option("A,B,C", r"The answers from lowest to highest. Write a comma in a label as \,"),
    ] = None,
    weights: Annotated[str | None, column("How many times each row's answer was given.")] = None,
    link: Annotated[str, option("NAME", "Such as probit, cloglog or cauchit.")] = "logit",
) -> None:
    """The flags of a model of ordered answers."""


def design(
    survey_weights: Annotated[str | None, column("Whom each respondent stands for.")] = None,
    strata: Annotated[str | None, column("The strata of the sample.")] = None,
    clusters: Annotated[str | None, column("The clusters that were sampled.")] = None,
) -> None:
    """The flags of a survey's design."""


def sampling(
    chains: Annotated[int, option("N", "Chains to run.", min=1)] = 4,
    draws: Annotated[int | None, option("N", "Draws in each chain; usually 1,000.", min=1)] = None,
    threads: Annotated[
        int | None, option("N", "Threads to use; by default, every core.", min=1)
    ] = None,
    seed: Annotated[int | None, option("N", "Makes the results repeatable.", min=0)] = None,
) -> None:
    """The arguments of `Model.fit`."""


def output(
    style: Annotated[
        Format, option("table|csv|json", "How to print the results.", "--format")
    ] = Format.table,
    report: Annotated[
        str | None, option("FILE.html", "Also write a page of results and plots.")
    ] = None,
    save: Annotated[
        str | None, option("FILE", "Also save the result, for od.load in Python.")
    ] = None,
) -> None:
    """The flags that say what becomes of the result."""
