"""Bayesian models for ordered answers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ordinalis import catalogue

# Each line registers a package's public names, its command and its saved files, and shows the names
# to type checkers. None loads anything heavy. The order is that of the commands in the help.
# isort: off
from ordinalis.regression import *  # noqa: F403
from ordinalis.tasks.rank import *  # noqa: F403
from ordinalis.tasks.survey import *  # noqa: F403
from ordinalis.tasks.irt import *  # noqa: F403
from ordinalis.tasks.stages import *  # noqa: F403
from ordinalis.tasks.trial import *  # noqa: F403
from ordinalis.tasks.power import *  # noqa: F403
from ordinalis.tasks.calibration import *  # noqa: F403
from ordinalis.tasks.mle import *  # noqa: F403
# isort: on

if TYPE_CHECKING:
    from ordinalis.conversions import (
        cuts_from_probabilities as cuts_from_probabilities,
        log_probabilities_from_cuts as log_probabilities_from_cuts,
        probabilities_from_cuts as probabilities_from_cuts,
    )
    from ordinalis.errors import (
        CheckWarning as CheckWarning,
        DataError as DataError,
        FormulaError as FormulaError,
        IdentifiabilityError as IdentifiabilityError,
        OrdinalisError as OrdinalisError,
    )
    from ordinalis.inference.settings import NUTS as NUTS, Gibbs as Gibbs
    from ordinalis.io.reading.files import read as read
    from ordinalis.loading import load as load
    from ordinalis.model.cuts import *  # noqa: F403
    from ordinalis.model.priors import *  # noqa: F403

__version__ = "0.1.0"

catalogue.register(
    __name__,
    public={
        "errors": "OrdinalisError DataError FormulaError IdentifiabilityError CheckWarning",
        "inference.settings": "NUTS Gibbs",
        "conversions": (
            "cuts_from_probabilities probabilities_from_cuts log_probabilities_from_cuts"
        ),
        "io.reading.files": "read",
        "loading": "load",
    },
)
_KINDS_OF_PART = ("model.priors", "model.cuts")  # every class that these import is public


def _classes_of(package: str) -> dict[str, type]:
    found = vars(import_module(f"ordinalis.{package}"))
    return {name: value for name, value in found.items() if isinstance(value, type)}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name in catalogue.PUBLIC:
        return catalogue.find(name)
    for package in _KINDS_OF_PART if name[0].isupper() else ():
        if name in (classes := _classes_of(package)):
            return classes[name]
    raise AttributeError(f"module 'ordinalis' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(
        [*catalogue.PUBLIC, *(name for each in _KINDS_OF_PART for name in _classes_of(each))]
    )
