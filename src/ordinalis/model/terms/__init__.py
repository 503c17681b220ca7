"""The terms of a linear predictor, one kind to a file. Importing one here registers it."""

# isort: off
# A predictor holds its terms in this order, and so does a summary. The design matrix is first.
from ordinalis.model.terms import fixed as fixed
from ordinalis.model.terms import monotonic as monotonic
from ordinalis.model.terms import smooth as smooth
from ordinalis.model.terms import walk as walk
from ordinalis.model.terms import offset as offset
from ordinalis.model.terms import versus as versus
from ordinalis.model.terms import group as group
