"""Fitting a questionnaire: from a table to a `TraitFit`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ordinalis.advice import argument
from ordinalis.arguments import require_choice, require_interval
from ordinalis.errors import FormulaError, OrdinalisError
from ordinalis.inference.settings import NUTS
from ordinalis.io.reading.data_file import with_encoding
from ordinalis.model.families.base import FAMILIES
from ordinalis.model.links.base import LINKS
from ordinalis.model.priors.base import Prior, checked_priors
from ordinalis.posterior.draws import warn_if_failed
from ordinalis.posterior.fitting import Plan
from ordinalis.report.progress import ProgressBar
from ordinalis.tasks.irt.analysis import Analysis
from ordinalis.tasks.irt.density import TraitPriors
from ordinalis.tasks.irt.fitting import find_model, sample
from ordinalis.tasks.irt.reading import Reading, items_by_trait, read_items, read_rows, read_table
from ordinalis.tasks.irt.result import TraitFit
from ordinalis.tasks.roles import require_columns


def irt(
    data: Any,
    items: Sequence[str] | Mapping[str, Sequence[str]],
    *,
    by: str | None = None,
    reference: Any = None,
    respondent: str | None = None,
    family: str = "cumulative",
    link: str = "logit",
    levels: Any = None,
    missing: Any = None,
    encoding: str | None = None,
    weights: str | None = None,
    priors: Mapping[str, Prior] | None = None,
    interval: float = 0.95,
    chains: int = 4,
    draws: int = 1000,
    seed: int | None = None,
    sampler: NUTS | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> TraitFit:
    """Calibrate the items of a questionnaire, and score the traits that they measure.

    Args:
        data: a table or the path of a file, with a row for each person and a column for each item.
        items: the items of one trait, or a dict from each of several traits to its items.
        by: a column of groups, whose traits are compared, and in which items may differ.
        reference: the group that the others are compared with; by default, the largest.
        respondent: a column of names or numbers, which is carried into the scores.
        family: "cumulative" for the graded response model, "adjacent" for the generalised partial
            credit model, or "sequential".
        link: as in `Model`, but not the cauchit.
        levels: the answers from lowest to highest, or a dict of such lists by item.
        missing, encoding, weights: as in `Model`.
        priors: on "loading", "cut" and "correlation".
        interval: the probability that each interval holds.
        chains, draws, seed, sampler, threads, progress: as in `Model.fit`.
    """
    require_columns(by=by, respondent=respondent, weights=weights)
    require_choice("family", family, FAMILIES)
    # Heavy tails would give a person's trait several modes, between which the nodes could fall.
    require_choice("link", link, [name for name, each in LINKS.items() if not each.has_heavy_tails])
    require_interval(interval)
    if not isinstance(sampler, NUTS | None):
        raise OrdinalisError(f"sampler must be od.NUTS(), not {sampler!r}.")
    if reference is not None and by is None:
        raise FormulaError(f"{argument('reference')} names a group, so it needs {argument('by')}.")
    plan, given = Plan.of(chains, draws, seed, threads), checked_priors(priors)
    others = [name for name in (by, respondent, weights) if name is not None]
    traits, reading = items_by_trait(items, others), Reading.of(respondent, missing)

    names = [name for own in traits.values() for name in own]
    table = read_table(with_encoding(data, encoding), names, others, missing)
    form = read_items(table, traits, FAMILIES[family](LINKS[link]), levels, missing)
    form, rows = read_rows(table, replace(form, by=by), reading, weights, reference)
    chosen = TraitPriors.of(given, form)
    with ProgressBar(progress) as bar:
        pilot, evidence = find_model(form, rows.patterns.informative(len(form.groups)), chosen)
        drawn = sample(pilot, sampler or NUTS(), plan, bar).with_interval(interval)
    warn_if_failed(drawn.diagnosis)
    return TraitFit(Analysis(pilot.density.model, chosen, reading, rows, drawn, evidence))
