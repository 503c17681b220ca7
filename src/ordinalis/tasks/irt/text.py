"""A fitted questionnaire in words."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ordinalis.report.text import format_sampling, format_scale
from ordinalis.report.typesetting import abridged_rows, format_sections, format_table
from ordinalis.tasks.irt.analysis import Analysis
from ordinalis.tasks.irt.density import (
    BASELINE,
    GROUP_LOG_SD,
    GROUP_MEAN,
    LOADING_DF,
    LOADING_SCALE,
    LOG_RATIO_SD,
    SHIFT_SD,
)
from ordinalis.tasks.irt.item_fit import WEAK
from ordinalis.tasks.irt.questionnaire import Questionnaire
from ordinalis.words import abridged, counted, interval_ends, listed, percentage, printable

_MOST_NAMED = 12
_MOST_SCALES = 8
_MOST_DIFFERING = 8  # items that each get a sentence
_MOST_SENTENCES = 3  # differences between groups; more make a table
_LIKELY = 0.75  # to function differently
_DOMINANT = 8  # a loading, in logits, that leaves an item under 5% of noise
_UNRELATED = 0.01  # a p-value
_UNRELIABLE = 0.6
_NEARLY_ONE = 0.9  # a correlation between two traits


def heading(form: Questionnaire) -> str:
    count = counted(len(form.items), "item")
    if form.traits == ("trait",):
        return f"A trait measured by {count}"
    return f"{listed(form.traits, most=6)}, measured by {count}"


def model_name(form: Questionnaire) -> str:
    """Return such as "graded response model"."""
    return f"{form.family.item_model} model"


def facts(analysis: Analysis) -> dict[str, list[str]]:
    form, rows = analysis.form, analysis.rows
    size = f"{counted(len(form.traits), 'trait')} from {counted(len(form.items), 'item')}"
    groups = []
    if form.by is not None:
        people = np.bincount(analysis.patterns.group, analysis.patterns.count)
        sizes = [f"{name} ({n:,.0f})" for name, n in zip(form.groups, people, strict=True)]
        groups = [f"{form.by}: {abridged(sizes, most=_MOST_NAMED)}"]
    return {
        "Model": [f"{model_name(form)}, {form.family.link.name} link; {size}"],
        "Answers": _scale_lines(form),
        "Data": [*rows.account, *groups],
        "Priors": prior_lines(analysis),
        "Sampler": [format_sampling(analysis.draws)],
        "Notes": list(rows.notes),
    }


def _scale_lines(form: Questionnaire) -> list[str]:
    by_scale = defaultdict(list)
    for item in form.items:
        by_scale[format_scale(item.scale)].append(item.name)
    lines = [f"{abridged(names, most=6)}: {scale}" for scale, names in by_scale.items()]
    rest = len(lines) - _MOST_SCALES
    return lines[:_MOST_SCALES] + [f"and {counted(rest, 'more scale')}"] * (rest > 0)


def prior_lines(analysis: Analysis) -> list[str]:
    form, priors = analysis.form, analysis.priors
    scale = LOADING_SCALE * form.family.link.width
    loading = priors.loading or f"StudentT({LOADING_DF}, 0, {scale:g}), jointly within a trait"
    cut = priors.cut or "InducedDirichlet(1 / levels)"
    lines = [f"loading ~ {loading}", f"cut ~ {cut}, at baseline_trait ~ {BASELINE}"]
    if len(form.traits) > 1:
        lines.append(f"correlation ~ {priors.correlation}")
    if form.by is not None:
        lines.append(f"trait_mean ~ {GROUP_MEAN} and log trait_sd ~ {GROUP_LOG_SD}, each centred")
        shift = f"shift ~ Normal(0, {SHIFT_SD * form.family.link.width:g})"
        lines.append(f"{shift} and log loading_ratio ~ Normal(0, {LOG_RATIO_SD:g}), where freed")
    return lines


def findings(analysis: Analysis) -> list[str]:
    """Return what the reader should know about the items, the traits and the groups."""
    sentences = [*item_findings(analysis), *trait_findings(analysis)]
    return sentences + (group_findings(analysis) if analysis.form.by else [])


def _named(names: pd.Series) -> str:
    return listed(names.tolist(), most=_MOST_NAMED)


def item_findings(analysis: Analysis) -> Iterator[str]:
    items, fit = analysis.items, analysis.item_fit.table
    if items["reversed"].any():
        names = _named(items["item"][items["reversed"]])
        yield f"Worded in reverse: {names}. Scores allow for that, so recode nothing."
    limit = _DOMINANT * analysis.form.family.link.width
    if (dominant := items["loading"].abs() > limit).any():
        yield (
            f"The trait is little more than {_named(items['item'][dominant])}, with a loading past "
            f"{limit:g}. If an item copies another, or is computed from others, leave it out."
        )
    if (misfits := fit["verdict"] == "misfits").any():
        yield f"Answers depart from the model's curves: {_named(fit['item'][misfits])}."
    if (weak := fit["trait_correlation"].abs() < WEAK).any():
        yield f"Barely related to the trait: {_named(fit['item'][weak])}."
    overlaps = fit.dropna(subset="overlap")[["item", "overlaps_with"]].to_numpy()
    if pairs := [" with ".join(pair) for pair in sorted({tuple(sorted(p)) for p in overlaps})]:
        yield (
            "These pairs share more than their trait, which can overstate its reliability: "
            f"{abridged(pairs, most=_MOST_NAMED)}. They may measure a trait of their own."
        )


def trait_findings(analysis: Analysis) -> Iterator[str]:
    reliability, traits = analysis.reliability, analysis.form.traits
    for number, (trait, value) in enumerate(reliability.items()):
        of = "" if len(traits) == 1 else f" of {trait}"
        if _could_be_unrelated(analysis, number):
            yield (
                f"The items{of} are no more correlated than chance could make them. They may share "
                "no trait, and their loadings rest on the prior."
            )
        elif value < _UNRELIABLE:
            yield f"With a reliability of {value:.2f}, the scores{of} say little about one person."
    correlations = analysis.correlations.to_numpy()
    for i, j in np.argwhere(np.triu(np.abs(correlations), 1) > _NEARLY_ONE):
        yield f"{traits[i]} and {traits[j]} correlate at {correlations[i, j]:.2f}: they may be one."


def _could_be_unrelated(analysis: Analysis, trait: int) -> bool:
    """Without any relation, each squared correlation times its people is about chi-squared."""
    correlation, people = analysis.patterns.correlations(analysis.form.items_of(trait))
    pairs = np.triu(people > 0, 1)
    return not chdtrc(pairs.sum(), (people * correlation**2)[pairs].sum()) < _UNRELATED


def shown_differences(analysis: Analysis) -> tuple[str, pd.DataFrame] | None:
    """Return a heading and the groups' differences as text, if they are too many for sentences."""
    form = analysis.form
    if form.by is None or len(analysis.differences) <= _MOST_SENTENCES:
        return None
    table = pd.concat(part for _, part in analysis.differences.groupby("trait", sort=False))
    shown = table[["trait", "group"] if len(form.traits) > 1 else ["group"]].copy()
    headings = ["difference", *interval_ends(analysis.draws.interval)]
    shown[headings] = table[["mean", "lower", "upper"]].map("{:+z.2f}".format)
    shown["sd ratio"] = table["sd_ratio"].map("{:.2f}".format)
    return f"Each {form.by} against {form.groups[0]}, in sds:", shown.reset_index(drop=True)


def difference_sentences(analysis: Analysis) -> Iterator[str]:
    """Yield the groups' differences, if they are few."""
    form, width = analysis.form, percentage(analysis.draws.interval)
    if form.by is None or len(analysis.differences) > _MOST_SENTENCES:
        return
    for row in analysis.differences.to_dict("records"):
        trait = "the trait" if form.traits == ("trait",) else row["trait"]
        yield (
            f"In {trait}, {form.by} {row['group']} differs from {row['reference']} by "
            f"{row['mean']:+z.2f} sd ({width}: {row['lower']:+z.2f} to {row['upper']:+z.2f})."
        )


def group_findings(analysis: Analysis) -> list[str]:
    form, dif = analysis.form, analysis.dif
    differing = dif[dif["differs"]].sort_values("p_dif", ascending=False, kind="stable")
    likely = dif[(dif["p_dif"] > _LIKELY) & ~dif["item"].isin(differing["item"])]
    doubtful = likely.sort_values("p_dif", ascending=False)["item"].drop_duplicates()
    doubts = []
    if doubtful.size:
        doubts.append(f"Over {_LIKELY:.0%} likely to differ, but not surely: {_named(doubtful)}.")
    if differing.empty:
        return [f"No item clearly functions differently by {form.by}.", *doubts]
    names = _named(differing["item"].drop_duplicates())
    sentences = [f"Functioning differently by {form.by}: {names}."]
    for row in differing[:_MOST_DIFFERING].to_dict("records"):
        ways = []
        if row["lower"] * row["upper"] > 0:
            side = "higher" if row["shift"] > 0 else "lower"
            ways.append(f"gets {side} answers at the same trait (shift {row['shift']:+.2f})")
        if (row["ratio_lower"] - 1) * (row["ratio_upper"] - 1) > 0:
            ways.append(f"has {row['loading_ratio']:.2f} times the loading")
        if ways:
            sentences.append(
                f"For {form.by} {row['group']}, against {form.groups[0]}, {row['item']} "
                f"{listed(ways)}."
            )
    if (held := differing["item"][differing["anchor"]].drop_duplicates()).size:
        sentences.append(
            f"Most items must anchor the groups to one scale, so {_named(held)} had to as well. "
            "The groups' differences depend on that choice."
        )
    return sentences + doubts


def format_analysis(analysis: Analysis) -> str:
    """Return the data as read, the items, the traits, the groups and the checks."""
    closing = [*difference_sentences(analysis), *findings(analysis)]
    closing = [*map(printable, closing), str(analysis.draws.diagnosis)]
    parts = [format_sections(facts(analysis)), _items(analysis), _traits(analysis)]
    if differences := shown_differences(analysis):
        title, table = differences
        parts.append(f"{printable(title)}\n{format_table(list(table), table.to_numpy().tolist())}")
    return "\n\n".join([*parts, "\n".join(closing)])


def _items(analysis: Analysis) -> str:
    table = analysis.items.assign(verdict=analysis.item_fit.table["verdict"])
    is_one = len(analysis.form.traits) == 1

    def cells(row: dict) -> list[str]:
        name = row["item"] if is_one else f"{row['trait']}: {row['item']}"
        numbers = (f"{row[column]:z.2f}" for column in ("loading", "lower", "upper"))
        return [name, *numbers, "yes" if row["reversed"] else "", row["verdict"]]

    header = ["item", "loading", *interval_ends(analysis.draws.interval), "reversed", "fit"]
    return format_table(
        header, abridged_rows(table.to_dict("records"), cells, "the items in .items")
    )


def _traits(analysis: Analysis) -> str:
    traits, reliability = analysis.form.traits, analysis.reliability.to_numpy()
    if len(traits) == 1:
        return f"Reliability: {reliability[0]:.2f}"
    correlations = analysis.correlations.to_numpy()
    rows = [
        [f"{i + 1}. {trait}", f"{reliability[i]:.2f}"]
        + [f"{value:z.2f}" if j < i else "" for j, value in enumerate(correlations[i, :-1])]
        for i, trait in enumerate(traits)
    ]
    return format_table(
        ["trait", "reliability", *(f"r with {i}" for i in range(1, len(rows)))], rows
    )
