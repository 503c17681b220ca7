"""The application, and the decorator by which a task adds its command."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Annotated, Any

from typer import Context, Exit, Option, Typer, echo

import ordinalis as od
from ordinalis.cli import options as o
from ordinalis.cli.running import running

# Rich's help would take most of the time that a person will wait for it.
app = Typer(
    rich_markup_mode=None,
    add_completion=False,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def command(
    *groups: Callable[..., None],
    writes: Mapping[str, str] | None = None,
    fits: bool = True,
    **settings: Any,
) -> Callable[[Callable[..., Any]], None]:
    """Register a function of a `Run` and its own flags, which returns the result to print.

    The command also takes the flags of `groups`, and those of sampling and output. The function
    finds their values in its `Run`. For each of its own flags that names an output file, `writes`
    gives the result's method that writes it. A command that `fits` nothing has only the flags of
    `groups`, and prints for itself.
    """

    def register(function: Callable[..., Any]) -> None:
        def call(context: Context, **flags: Any) -> None:
            with running(context, writes or {}) as run:
                result = function(run, **{name: flags[name] for name in own})
                if fits:
                    run.finish(result)

        own = list(signature(function).parameters)[1:]
        usual = (o.sampling, o.output) if fits else ()
        call.__signature__ = o.joined(function, *groups, *usual)  # type: ignore[attr-defined]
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
