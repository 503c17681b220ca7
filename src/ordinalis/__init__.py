"""Bayesian models for ordered answers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ordinalis.classical import MaximumLikelihood as MaximumLikelihood, mle as mle
    from ordinalis.comparison import compare as compare
    from ordinalis.conversions import (
        cuts_from_probabilities as cuts_from_probabilities,
        log_probabilities_from_cuts as log_probabilities_from_cuts,
        probabilities_from_cuts as probabilities_from_cuts,
    )
    from ordinalis.data.reading.files import read as read
    from ordinalis.errors import (
        CheckWarning as CheckWarning,
        DataError as DataError,
        FormulaError as FormulaError,
        IdentifiabilityError as IdentifiabilityError,
        OrdinalisError as OrdinalisError,
    )
    from ordinalis.loading import load as load
    from ordinalis.model import Model as Model, fit as fit
    from ordinalis.result import Fit as Fit
    from ordinalis.spec.cuts import (
        EquidistantCuts as EquidistantCuts,
        FreeCuts as FreeCuts,
        PinnedCuts as PinnedCuts,
        PooledCuts as PooledCuts,
        SeparateCuts as SeparateCuts,
        SymmetricCuts as SymmetricCuts,
        VaryingCuts as VaryingCuts,
    )
    from ordinalis.spec.priors import (
        LKJ as LKJ,
        Dirichlet as Dirichlet,
        Exponential as Exponential,
        Fixed as Fixed,
        Flat as Flat,
        GammaPrecision as GammaPrecision,
        HalfNormal as HalfNormal,
        InducedDirichlet as InducedDirichlet,
        Normal as Normal,
        StudentT as StudentT,
        Uniform as Uniform,
    )
    from ordinalis.spec.samplers import NUTS as NUTS, Gibbs as Gibbs
    from ordinalis.spec.stages import StageRule as StageRule
    from ordinalis.tasks.calibration import Calibration as Calibration, calibrate as calibrate
    from ordinalis.tasks.power import Power as Power, power as power
    from ordinalis.tasks.rank.result import Ranking as Ranking
    from ordinalis.tasks.rank.task import rank as rank
    from ordinalis.tasks.simulated_children import simulate_give_n as simulate_give_n
    from ordinalis.tasks.stage_fit import StageFit as StageFit
    from ordinalis.tasks.stages import fit_stages as fit_stages, give_n as give_n
    from ordinalis.tasks.survey.result import SurveyFit as SurveyFit
    from ordinalis.tasks.survey.task import survey as survey

__version__ = "0.1.0"

# Names load on first use, so that `ordinalis --help` imports neither pandas nor Numba.
_PUBLIC = {
    "errors": "OrdinalisError DataError FormulaError IdentifiabilityError CheckWarning",
    "spec.cuts": "FreeCuts PinnedCuts EquidistantCuts SymmetricCuts SeparateCuts PooledCuts "
    "VaryingCuts",
    "spec.priors": "Normal StudentT HalfNormal Exponential Uniform Flat Fixed LKJ Dirichlet "
    "GammaPrecision InducedDirichlet",
    "spec.samplers": "NUTS Gibbs",
    "result": "Fit",
    "model": "Model fit",
    "classical": "mle MaximumLikelihood",
    "conversions": "cuts_from_probabilities probabilities_from_cuts log_probabilities_from_cuts",
    "loading": "load",
    "comparison": "compare",
    "spec.stages": "StageRule",
    "tasks.rank.task": "rank",
    "tasks.rank.result": "Ranking",
    "tasks.survey.task": "survey",
    "tasks.survey.result": "SurveyFit",
    "tasks.stages": "give_n fit_stages",
    "tasks.stage_fit": "StageFit",
    "tasks.simulated_children": "simulate_give_n",
    "data.reading.files": "read",
    "tasks.power": "power Power",
    "tasks.calibration": "calibrate Calibration",
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ordinalis' has no attribute {name!r}")
    return getattr(import_module(f"ordinalis.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
