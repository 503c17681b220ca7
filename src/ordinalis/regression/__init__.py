"""The ordinal regression, on which the tasks build: its model, result, plots and pages."""

from typing import TYPE_CHECKING

from ordinalis import catalogue

if TYPE_CHECKING:
    from ordinalis.regression.comparison import compare as compare
    from ordinalis.regression.model import Model as Model, fit as fit
    from ordinalis.regression.result import Fit as Fit
    from ordinalis.regression.slim import SlimFit as SlimFit

catalogue.register(
    __name__,
    public={"model": "Model fit", "result": "Fit", "slim": "SlimFit", "comparison": "compare"},
    saved={"fit": "Fit", "slim fit": "SlimFit"},
    has_command=True,
)
