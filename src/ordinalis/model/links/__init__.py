"""The links, one to a file. Importing one here registers it. Messages list them in this order."""

# isort: off
from ordinalis.model.links import logit as logit
from ordinalis.model.links import probit as probit
from ordinalis.model.links import cloglog as cloglog
from ordinalis.model.links import loglog as loglog
from ordinalis.model.links import cauchit as cauchit
