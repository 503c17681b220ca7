"""A whole questionnaire: each item's shares in each group, and how the groups differ."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ordinalis.advice import argument
from ordinalis.arguments import require_choice, require_interval, require_whole
from ordinalis.errors import DataError, FormulaError
from ordinalis.io.reading.data_file import with_encoding
from ordinalis.io.survey_design import DesignColumns
from ordinalis.io.values import as_list, listing, text_of
from ordinalis.model.links.base import LINKS
from ordinalis.model.priors.assignment import unknown_key
from ordinalis.model.priors.base import Prior, checked_priors, require_suited
from ordinalis.posterior.answers.comparisons import match_label
from ordinalis.posterior.draws import warn_if_failed
from ordinalis.posterior.fitting import Plan
from ordinalis.regression.model import SAMPLING, Model, chosen_sampler, require_known
from ordinalis.report.progress import ProgressBar
from ordinalis.tasks.roles import require_columns
from ordinalis.tasks.survey.bootstrapped import Bootstrapped
from ordinalis.tasks.survey.fitted import Fitted
from ordinalis.tasks.survey.item_fits import item_design
from ordinalis.tasks.survey.reading import Roles, read_responses, read_rows
from ordinalis.tasks.survey.responses import Responses
from ordinalis.tasks.survey.result import SurveyFit
from ordinalis.tasks.survey.settings import Settings
from ordinalis.tasks.survey.wide_waves import stacked_waves, wave_columns

MAX_DRAWS = 200_000  # over all chains: 1,000 resampled clusters then take 0.8 GB
_DRAWS = 1000  # in each chain, by default


def survey(
    data: Any,
    *,
    items: Sequence[str] | Mapping[str, Any],
    by: str | Sequence[str] | None = None,
    wave: str | None = None,
    respondent: str | None = None,
    survey_weights: str | None = None,
    strata: str | None = None,
    clusters: str | None = None,
    top: int | None = None,
    reference: Any = None,
    dropout: bool = True,
    title: str | None = None,
    interval: float = 0.95,
    levels: Any = None,
    missing: Any = None,
    encoding: str | None = None,
    weights: str | None = None,
    link: str = "logit",
    priors: Mapping[str, Prior] | None = None,
    **sampling: Any,
) -> SurveyFit:
    """Estimate each item's shares, top-box share and mean score, and how groups differ in them.

    Args:
        data: a table or the path of a file, with a column for each item.
        items: the columns of answers. A missing answer drops its row from that item alone. Where
            each wave has its own column, a dict such as `{"trust": ["trust_pre", "trust_post"]}`.
        by: a column of groups or conditions. A list of columns makes a banner, with a total.
        wave: a column of times. Each is compared with the one before, in each group of `by`.
        respondent: a column that identifies people. Their answers then vary together, which pairs
            the comparisons and allows for repeats within a group.
        survey_weights, strata, clusters: the columns of the sample's design.
        top: how many of the highest levels make the top box: by default 2, or 1 on a scale of three
            levels or fewer. It never takes in the whole of a short scale.
        reference: the group or wave with which the others are compared; by default the first.
        dropout: False describes those who answered in each wave, not everyone in the panel.
        title: the heading of the report and the workbook.
        interval: the probability of every interval, in tables, words and plots.
        levels: the answers from lowest to highest, for every item or as a dict by item.
        missing, encoding, weights, link, priors: as in `Model`. `weights` are counts.
        sampling: `chains`, `draws`, `seed`, `sampler`, `threads` and `progress`, as in `Model.fit`.
    """
    require_known(survey, sampling, SAMPLING)
    require_choice("link", link, LINKS)
    require_interval(interval)
    if top is not None:
        require_whole("top", top, 1)
    if not isinstance(dropout, bool | np.bool_):
        raise FormulaError(f"{argument('dropout')} must be True or False, not {dropout!r:.80}.")
    prior, plan = _cut_prior(priors), _plan(sampling)
    data, design = with_encoding(data, encoding), DesignColumns(survey_weights, strata, clusters)
    roles = _roles(items, by, wave, respondent, weights, design)
    if isinstance(items, Mapping):
        columns = wave_columns(items, roles)
        wanted = [name for own in columns.values() for name in own.values()]
        wide = read_rows(data, wanted, roles, missing)
        rows, roles = stacked_waves(wide, columns, roles, missing)
    else:
        rows = read_rows(data, roles.items, roles, missing)
    responses = read_responses(rows, roles, levels, missing)
    longest = max(len(item.scale.labels) for item in responses.items)
    if top is not None and top >= longest:
        raise FormulaError(
            f"{argument('top')} counts levels, so it must be below the scale's {longest}."
        )

    is_dirichlet = prior is not None and "cuts" in prior.suits
    settings = Settings(
        top=None if top is None else int(top),
        reference=_reference(responses, reference),
        dropout=bool(dropout),
        link=link,
        concentrations=tuple(as_list(prior.alpha)) if is_dirichlet else None,
        chains=plan.chains,
        draws=plan.draws,
        seed=plan.seed,
        interval=float(interval),
    )
    title = None if title is None else str(title)
    if prior is not None and not is_dirichlet:
        return SurveyFit(_sampled(responses, settings, prior, sampling), title)
    for item in responses.items:  # every item is checked before the first is analysed
        settings.alpha(item.scale)
    with ProgressBar(sampling.get("progress")) as bar:
        analysis = Bootstrapped.run(responses, settings, plan.threads, bar)
    warn_if_failed(analysis.checked.diagnosis)
    return SurveyFit(analysis, title)


def _roles(
    items: Any, by: Any, wave: Any, respondent: Any, weights: Any, design: DesignColumns
) -> Roles:
    banner = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    for column in banner or [None]:
        require_columns(by=column, wave=wave, respondent=respondent, weights=weights)
    require_columns(weights=weights, **vars(design))
    names = list(dict.fromkeys(str(item) for item in as_list(items)))
    has_total = not isinstance(by, str) or wave is not None
    roles = Roles(names, list(dict.fromkeys(banner)), has_total, wave, respondent, weights, design)
    if not names:
        raise FormulaError(f"{argument('items')} must name at least one column of answers.")
    if clash := [name for name in names if name in roles.others]:
        raise FormulaError(
            f"{listing(clash)} cannot be among {argument('items')} and have another role too."
        )
    return roles


def _cut_prior(priors: Any) -> Any:
    for key, prior in checked_priors(priors).items():
        if key != "cut":
            raise unknown_key(key, ["cut"])
        require_suited(key, prior, ("cuts", "any number"))
    return (priors or {}).get("cut")


def _plan(sampling: Mapping[str, Any]) -> Plan:
    given = {**(Model.fit.__kwdefaults__ or {}), **sampling}
    chosen_sampler(given["sampler"])
    draws = _DRAWS if given["draws"] is None else given["draws"]
    plan = Plan.of(given["chains"], draws, given["seed"], given["threads"])
    if plan.chains * plan.draws > MAX_DRAWS:
        raise FormulaError(
            f"{plan.chains:,} chains of {plan.draws:,} draws are past a survey's limit of "
            f"{MAX_DRAWS:,} draws in all. They are independent, so a few thousand are enough."
        )
    return plan


def _reference(responses: Responses, reference: Any) -> str | None:
    if reference is None:
        return None
    groupings = [responses.wave] if responses.wave else responses.by
    if not groupings:
        raise FormulaError(f"{argument('reference')} names a group, so it needs {argument('by')}.")
    groups = list(dict.fromkeys(label for grouping in groupings for label in grouping.labels))
    if (found := match_label(reference, groups)) is None:
        columns, given = listing(grouping.name for grouping in groupings), text_of(reference)
        raise DataError(
            f"{argument('reference')} must be one of {listing(groups)} in {columns}, not {given!r}."
        )
    return found


def _sampled(
    responses: Responses, settings: Settings, prior: Prior, sampling: Mapping[str, Any]
) -> Fitted:
    """Fit each item by a sampler, which takes any prior but only independent answers."""
    breakdown, *others = responses.breakdowns()
    obstacles = {
        f"{argument('respondent')}": responses.person is not None,
        "the survey's design": responses.design.columns.names,
        f"{argument('wave')}, and give {argument('by')} as one column": others or responses.wave,
    }
    for obstacle in (words for words, is_there in obstacles.items() if is_there):
        raise FormulaError(
            f"This survey needs an od.InducedDirichlet prior on 'cut', not {prior}. Give one, or "
            f"leave out {obstacle}."
        )
    options = {"link": settings.link, "priors": {"cut": prior}}
    models = {
        item.name: Model.from_design(item_design(responses, number, breakdown.grouping, **options))
        for number, item in enumerate(responses.items)
    }
    run = {**sampling, "seed": settings.seed, "interval": settings.interval}
    fits = {item: model.fit(**run) for item, model in models.items()}
    return Fitted(fits, settings.top, settings.reference, responses.notes)
