"""Bayesian models for ordered answers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ordinalis.comparison import compare as compare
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
    from ordinalis.regression import Model as Model, fit as fit
    from ordinalis.result import Fit as Fit
    from ordinalis.tasks.calibration.task import Calibration as Calibration, calibrate as calibrate
    from ordinalis.tasks.mle.result import MaximumLikelihood as MaximumLikelihood
    from ordinalis.tasks.mle.task import mle as mle
    from ordinalis.tasks.power.task import Power as Power, power as power
    from ordinalis.tasks.rank.result import Ranking as Ranking
    from ordinalis.tasks.rank.task import rank as rank
    from ordinalis.tasks.stages.result import StageFit as StageFit
    from ordinalis.tasks.stages.simulated_children import simulate_give_n as simulate_give_n
    from ordinalis.tasks.stages.spec import StageRule as StageRule
    from ordinalis.tasks.stages.task import fit_stages as fit_stages, give_n as give_n
    from ordinalis.tasks.survey.result import SurveyFit as SurveyFit
    from ordinalis.tasks.survey.task import survey as survey

__version__ = "0.1.0"

# Names load on first use, so that `ordinalis --help` imports neither pandas nor Numba.
_PUBLIC = {
    "errors": "OrdinalisError DataError FormulaError IdentifiabilityError CheckWarning",
    "inference.settings": "NUTS Gibbs",
    "result": "Fit",
    "regression": "Model fit",
    "tasks.mle.task": "mle",
    "tasks.mle.result": "MaximumLikelihood",
    "conversions": "cuts_from_probabilities probabilities_from_cuts log_probabilities_from_cuts",
    "loading": "load",
    "comparison": "compare",
    "tasks.stages.spec": "StageRule",
    "tasks.rank.task": "rank",
    "tasks.rank.result": "Ranking",
    "tasks.survey.task": "survey",
    "tasks.survey.result": "SurveyFit",
    "tasks.stages.task": "give_n fit_stages",
    "tasks.stages.result": "StageFit",
    "tasks.stages.simulated_children": "simulate_give_n",
    "io.reading.files": "read",
    "tasks.power.task": "power Power",
    "tasks.calibration.task": "calibrate Calibration",
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names.split()}
_CATALOGUES = ("model.priors", "model.cuts")  # every class that these import is public


def _classes_of(catalogue: str) -> dict[str, type]:
    found = vars(import_module(f"ordinalis.{catalogue}"))
    return {name: value for name, value in found.items() if isinstance(value, type)}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name in _MODULE_OF:
        return getattr(import_module(f"ordinalis.{_MODULE_OF[name]}"), name)
    for catalogue in _CATALOGUES if name[0].isupper() else ():
        if name in (classes := _classes_of(catalogue)):
            return classes[name]
    raise AttributeError(f"module 'ordinalis' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_MODULE_OF, *(name for each in _CATALOGUES for name in _classes_of(each))])
