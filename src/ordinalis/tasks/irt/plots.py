"""The plots of a questionnaire."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ordinalis.advice import argument
from ordinalis.arrays import Floats
from ordinalis.errors import OrdinalisError
from ordinalis.io.values import as_list
from ordinalis.report.charts.figures import (
    GREY,
    INK,
    PALE,
    PALETTE,
    add_title,
    label,
    level_colours,
    new_grid,
    position_of,
    wrapped,
)
from ordinalis.report.charts.forest import MOST_NAMED, forest
from ordinalis.tasks.irt.analysis import Analysis
from ordinalis.tasks.irt.fitting import thinned
from ordinalis.words import percentage

MOST_PANELS = 30
_TRAIT = np.linspace(-4, 4, 161)
_BAND_DRAWS = 200
_LIKELIEST = 25  # shifts drawn, where they are too many to name
_MOST_KEYED = 11  # levels


@dataclass(frozen=True, repr=False)
class TraitPlots:
    """Each method returns a Matplotlib figure."""

    analysis: Analysis

    def __repr__(self) -> str:
        return "<plots: .loadings(), .curves(), .information(), .item_fit(), .dif()>"

    @property
    def _width(self) -> str:
        return percentage(self.analysis.draws.interval)

    def loadings(self) -> Figure:
        """Draw each item's loading. Reversed items lie to the left of 0."""
        index = ["trait", "item"] if len(self.analysis.form.traits) > 1 else ["item"]
        table, xlabel = self.analysis.items.set_index(index), f"with its {self._width} interval"
        return forest(table, "Loadings", estimate="loading", xlabel=f"loading, {xlabel}")

    def dif(self) -> Figure:
        """Draw each item's shift in each group. Positive means higher answers at the same trait."""
        form = self.analysis.form
        if form.by is None:
            raise OrdinalisError(f"This plot compares groups, so fit with {argument('by')}.")
        index = ["item", "group"] if len(form.groups) > 2 else ["item"]
        who = f"each {form.by}" if len(form.groups) > 2 else f"{form.by} {form.groups[1]}"
        title = f"Answers at the same trait: {who} against {form.groups[0]}"
        xlabel = f"shift, with its {self._width} interval"
        dif = self.analysis.dif
        if len(dif) > MOST_NAMED:
            dif = dif.nlargest(_LIKELIEST, "p_dif")
            title += f", the {_LIKELIEST} likeliest to differ"
        return forest(dif.set_index(index), title, estimate="shift", xlabel=xlabel)

    def _panels(
        self, items: Any, title: str, ylabel: str, *, share: bool
    ) -> tuple[Figure, dict[int, Axes]]:
        """Return a panel for each of these items, or of the first few."""
        form = self.analysis.form
        chosen = [position_of(name, form.names, "item") for name in as_list(items) or form.names]
        chosen = list(dict.fromkeys(chosen))
        if len(chosen) > MOST_PANELS:
            title, chosen = f"{title}: the first {MOST_PANELS} items", chosen[:MOST_PANELS]
        columns = 3 if len(chosen) < 13 else 5
        figure, panels = new_grid(len(chosen), columns, 6 / columns, sharex=True, sharey=share)
        for item, axes in zip(chosen, panels, strict=True):
            axes.set_title(wrapped(form.items[item].text, 90 // columns), fontsize=9)
            axes.tick_params(labelbottom=True, labelsize=8)
        add_title(figure, title)
        figure.supxlabel("the item's trait, in sds", fontsize=10)
        figure.supylabel(ylabel, fontsize=10)
        return figure, dict(zip(chosen, panels, strict=True))

    def curves(self, items: Sequence[str] | str | None = None) -> Figure:
        """Draw the chance of each answer to each item, as its trait rises."""
        model, form = self.analysis.model, self.analysis.form
        figure, panels = self._panels(items, "Item curves", "chance of each answer", share=True)
        by_curve = np.split(model.chances(self.analysis.centre, _TRAIT)[0], model.first_row[1:-1])
        for item, axes in panels.items():
            colours = level_colours(len(by_curve[item]))
            lines = [
                axes.plot(_TRAIT, y, color=c)[0]
                for y, c in zip(by_curve[item], colours, strict=True)
            ]
            axes.set(ylim=(0, 1), yticks=[0, 0.5, 1], xticks=[-3, 0, 3])
        scales = {form.items[item].scale.labels for item in panels}
        if len(scales) == 1 and len(labels := scales.pop()) <= _MOST_KEYED:
            names = [label(text, 20) for text in labels]
            figure.legend(lines, names, loc="outside right center", frameon=False, fontsize=8)
        else:
            figure.supylabel("chance of each answer, from dark (lowest) to light", fontsize=10)
        return figure

    def item_fit(self, items: Sequence[str] | str | None = None) -> Figure:
        """Draw each item's average answer in bands of people, beside what the model expects."""
        fit, form = self.analysis.item_fit, self.analysis.form
        title = "Observed (points) and expected (line)"
        figure, panels = self._panels(items, title, "average answer", share=False)
        figure.supxlabel("the trait, judged from the other items", fontsize=10)
        for item, axes in panels.items():
            bands, scores = fit.bands[item], np.array(form.items[item].scale.scores)
            people, verdict = bands.observed.sum(axis=1), fit.table["verdict"][item]
            colour = PALETTE[verdict not in ("fits", "slight misfit")]
            axes.plot(bands.trait, bands.expected @ scores / people, color=colour)
            axes.plot(bands.trait, bands.observed @ scores / people, "o", color=INK, markersize=3)
            axes.set_ylim(scores.min(), scores.max())
            axes.text(0.98, 0.03, verdict, transform=axes.transAxes, ha="right", fontsize=8)
        return figure

    def information(self) -> Figure:
        """Draw how much each trait's items tell, together and each alone, at each of its values."""
        form, draws = self.analysis.form, self.analysis.draws
        by_item, tail = self._information(), (1 - draws.interval) / 2
        size = len(form.traits)
        figure, panels = new_grid(size, min(size, 3), 3.2 if size == 1 else 2.1, sharex=True)
        for trait, axes in enumerate(panels):
            own = by_item[:, form.items_of(trait)]
            band = np.quantile(own.sum(axis=1), [tail, 1 - tail], axis=0)
            axes.plot(_TRAIT, own.mean(axis=0).T, color=GREY, linewidth=0.7)
            axes.fill_between(_TRAIT, *band, color=PALETTE[0], alpha=0.25, linewidth=0)
            axes.plot(_TRAIT, own.sum(axis=1).mean(axis=0), color=PALETTE[0])
            axes.set_ylim(0)
            axes.grid(axis="y", color=PALE, linewidth=0.6)
            axes.tick_params(labelbottom=True)
            if form.traits != ("trait",):
                axes.set_title(label(form.traits[trait], 26), fontsize=9)
        add_title(figure, f"Information: of all items ({self._width} band), and of each (grey)")
        figure.supxlabel("trait, in sds", fontsize=10)
        figure.supylabel("information: 1 / error variance", fontsize=10)
        return figure

    def _information(self) -> Floats:
        """Return Fisher's information about the trait, as (samples, items, values of the trait)."""
        model, items = self.analysis.model, len(self.analysis.form.items)
        chances = model.chances(thinned(self.analysis.draws, _BAND_DRAWS), _TRAIT)
        roots = np.sqrt(chances[:, : model.first_row[items]])
        by_level = 4 * np.gradient(roots, _TRAIT, axis=2) ** 2
        return np.add.reduceat(by_level, model.first_row[:items], axis=1)
