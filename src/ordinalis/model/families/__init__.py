"""The families, one to a file. Importing one here registers it, in the order of messages."""

# isort: off
from ordinalis.model.families import cumulative as cumulative
from ordinalis.model.families import sequential as sequential
from ordinalis.model.families import adjacent as adjacent
