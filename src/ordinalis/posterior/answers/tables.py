"""A table of answers that carries its own notes."""

from collections.abc import Sequence
from html import escape

import pandas as pd

from ordinalis.words import printable

_MOST_SENTENCES = 12


class NotedTable(pd.DataFrame):  # type: ignore[misc]
    """A DataFrame that shows the sentences in `attrs["notes"]` below itself."""

    @property
    def _constructor(self) -> type["NotedTable"]:
        return NotedTable

    def __repr__(self) -> str:
        table, sentences = super().__repr__(), []
        # pandas would hide the interval to make room for half of each sentence.
        if "meaning" in self.columns and len(self.columns) > 1 and len(self):
            table = repr(pd.DataFrame(self).drop(columns="meaning"))
            sentences = [f"{text}." for text in self["meaning"].iloc[:_MOST_SENTENCES]]
            if rest := len(self) - len(sentences):
                sentences.append(f"The column meaning has {rest:,} more.")
        return "\n".join([table, *map(printable, [*sentences, *self.attrs.get("notes", ())])])

    def _repr_html_(self) -> str | None:
        # Without these classes, a notebook would set "$5 to $10" as mathematics.
        paragraph = '<p class="tex2jax_ignore mathjax_ignore">{}</p>'
        notes = (paragraph.format(escape(printable(note))) for note in self.attrs.get("notes", ()))
        table = super()._repr_html_()
        return table and "".join([table, *notes])


def with_notes(table: pd.DataFrame, notes: Sequence[str]) -> pd.DataFrame:
    """Return the same table, with these notes."""
    noted = NotedTable(table)
    noted.attrs["notes"] = list(notes)
    return noted
