"""A fitted questionnaire as sections of a page. They hold nothing about any one respondent."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ordinalis.report.pages.closing import checks_section, sampling_sentences
from ordinalis.report.pages.report import (
    Facts,
    Format,
    Part,
    Picture,
    Points,
    Section,
    Table,
    percent,
)
from ordinalis.tasks.irt import text
from ordinalis.tasks.irt.analysis import Analysis
from ordinalis.tasks.irt.item_fit import LARGE_GAP
from ordinalis.tasks.irt.tables import SURELY_DIFFERS, threshold_table
from ordinalis.words import counted, interval_ends, listed

if TYPE_CHECKING:
    from ordinalis.tasks.irt.plots import TraitPlots

_MOST_ROWS, _IN_NOTEBOOK = 600, 30
_CAPTIONS = {
    "loadings": "The further a loading is from 0, the more closely its item follows the trait. A "
    "negative one means that higher answers go with less of the trait.",
    "dif": "A shift above 0 means higher answers at the same trait. Among many intervals some miss "
    f"0 by chance, so an item is said to differ only with a probability of {SURELY_DIFFERS:.0%}.",
    "information": "Scores are most precise where the curve is high. The items alone leave a "
    "standard error of 0.5 where it is 4, and of 0.33 where it is 9.",
    "curves": "Each line is one answer. An item with steep, well-parted lines tells people apart.",
    "item_fit": "People are put in bands by their other answers. An item misfits if the shares of "
    f"its answers are clearly off, and typically by over {100 * LARGE_GAP:.0f} points.",
}


def report_sections(analysis: Analysis, plots: "TraitPlots") -> Iterator[Section]:
    """Yield the report: the findings first."""

    def picture(name: str) -> Picture:
        return Picture(getattr(plots, name)(), _CAPTIONS[name])

    form, facts = analysis.form, text.facts(analysis)
    yield Section("The findings", _findings(analysis))
    yield Section("The items", [picture("loadings"), _items(analysis, _MOST_ROWS)])
    if len(form.traits) > 1:
        formats = dict.fromkeys(form.traits, "z.2f")
        yield Section("Correlations of the traits", [Table(analysis.correlations, formats=formats)])
    if form.by is not None:
        yield Section(f"Item functioning by {form.by}", [picture("dif"), _dif(analysis)])
    yield Section("Where the items measure well", [picture("information"), picture("curves")])
    yield Section("How the items fit", [picture("item_fit")])
    cuts = threshold_table(form, analysis.draws).rename(columns=_ends(analysis))
    yield Section("Thresholds", [Table(cuts, formats=dict.fromkeys(cuts.columns[2:], "z.2f"))])
    yield checks_section(analysis.draws.diagnosis, analysis.rows.notes)
    yield Section("The data as read", [Facts({"Scales": facts["Answers"], "Rows": facts["Data"]})])
    yield Section("Methods", [" ".join(_methods(analysis))])


def notebook_sections(analysis: Analysis) -> list[Section]:
    """Return the findings, the items and the checks."""
    parts = [*_findings(analysis), _items(analysis, _IN_NOTEBOOK)]
    checks = checks_section(analysis.draws.diagnosis, analysis.rows.notes)
    return [Section(text.heading(analysis.form), parts), checks]


def _ends(analysis: Analysis) -> dict[str, str]:
    return dict(zip(("lower", "upper"), interval_ends(analysis.draws.interval), strict=True))


def _findings(analysis: Analysis) -> list[Part]:
    form, reliability = analysis.form, analysis.reliability
    figures = [
        f"{value:.2f}" + (f" for {trait}" if len(form.traits) > 1 else "")
        for trait, value in reliability.items()
    ]
    lead = (
        f"{analysis.patterns.count.sum():,.0f} people answered {counted(len(form.items), 'item')}. "
        f"The scores have a reliability of {listed(figures, most=len(figures))}, where 1 would "
        "mean no error."
    )
    points = [*text.difference_sentences(analysis), *text.findings(analysis)]
    parts: list[Part] = [lead, Points(points)] if points else [lead]
    if differences := text.shown_differences(analysis):
        parts += [differences[0], Table(differences[1], most=_MOST_ROWS)]
    return parts


def _items(analysis: Analysis, most: int) -> Table:
    form = analysis.form
    table = analysis.items.assign(fit=analysis.item_fit.table["verdict"])
    if any(item.text != item.name for item in form.items):
        table.insert(1, "question", [item.text for item in form.items])
    table = table.drop(columns=["trait"] * (len(form.traits) == 1)).rename(columns=_ends(analysis))
    numbers = ["loading", *_ends(analysis).values()]
    return Table(table, formats=dict.fromkeys(numbers, "z.2f"), most=most)


def _dif(analysis: Analysis) -> Table:
    names = {**_ends(analysis), "loading_ratio": "loading ratio"}
    table = analysis.dif[["item", "group", "shift", *names, "p_dif", "differs", "anchor"]]
    table = table.sort_values("p_dif", ascending=False, kind="stable")
    for flag in ("differs", "anchor"):
        table[flag] = table[flag].map({True: "yes", False: ""})
    formats: dict[str, Format] = dict.fromkeys(["shift", *names.values()], "z.2f")
    formats["P(differs)"] = percent
    table = table.rename(columns=names | {"p_dif": "P(differs)"})
    caption = "The likeliest to differ come first. Anchors were held alike, to compare the groups."
    return Table(table, caption, formats, _MOST_ROWS)


def _methods(analysis: Analysis) -> Iterator[str]:
    form = analysis.form
    yield (
        f"We fitted a Bayesian {text.model_name(form)} with the {form.family.link.name} link and "
        f"{counted(len(form.traits), 'normal trait')}. Skipped answers were taken to be missing at "
        "random. Each person's traits were summed out by quadrature"
        + (", joined by expectation propagation." if len(form.traits) > 1 else ".")
    )
    if form.by is not None:
        yield (
            f"Each {form.by} had its own mean and sd. An item's shift or loading was freed in a "
            "group where a normal approximation made a difference more probable than not."
        )
    yield f"The priors were {'; '.join(text.prior_lines(analysis))}."
    yield sampling_sentences(analysis.draws)
