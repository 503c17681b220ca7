"""A questionnaire's draws as tables."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ordinalis.arrays import Floats
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.draws import Draws
from ordinalis.tasks.irt.parameters import Measurement
from ordinalis.tasks.irt.questionnaire import SKIPPED, Questionnaire
from ordinalis.tasks.irt.reading import Rows

SURELY_REVERSED = 0.975  # the probability of a negative loading
SURELY_DIFFERS = 0.9  # that an item functions differently


def _estimates(values: Floats, draws: Draws, name: str = "mean") -> dict[str, Floats]:
    found = mean_and_interval(values, interval=draws.interval).reshape(-1, 3)
    return dict(zip((name, "lower", "upper"), found.T, strict=True))


def item_table(form: Questionnaire, draws: Draws) -> pd.DataFrame:
    loading = draws["loading"]
    names = {"item": form.names, "trait": [form.traits[trait] for trait in form.trait_of]}
    is_reversed = (loading < 0).mean(axis=1) >= SURELY_REVERSED
    return pd.DataFrame(names | _estimates(loading, draws, "loading") | {"reversed": is_reversed})


def threshold_table(form: Questionnaire, draws: Draws) -> pd.DataFrame:
    cuts = [(item.name, boundary) for item in form.items for boundary in item.scale.boundaries]
    # A loading near 0 leaves this ratio without a mean.
    difficulty = np.median(draws["cut"] / draws["loading"][form.sets.set_of_cut], axis=1)
    estimates = _estimates(draws["cut"], draws, "cut")
    return pd.DataFrame(cuts, columns=["item", "boundary"]).assign(
        **estimates, difficulty=difficulty
    )


def score_table(form: Questionnaire, rows: Rows, mean: Floats, sd: Floats) -> pd.DataFrame:
    """Return a line for each row and trait, given the scores of each (pattern, trait)."""
    row, trait = np.indices((len(rows.pattern), len(form.traits))).reshape(2, -1)
    named = (
        {} if rows.respondents is None else {"respondent": np.array(rows.respondents, object)[row]}
    )
    scores = {"mean": mean[rows.pattern].ravel(), "sd": sd[rows.pattern].ravel()}
    return pd.DataFrame(
        {"row": row, **named, "trait": np.array(form.traits, object)[trait], **scores}
    )


def reliabilities(form: Questionnaire, rows: Rows, mean: Floats, sd: Floats) -> pd.Series:
    """Return var(score) / (var(score) + mean error variance), among those who gave an answer."""
    found = []
    for trait in range(len(form.traits)):
        answered = (rows.patterns.answers[form.items_of(trait)] != SKIPPED).any(axis=0)
        people = rows.patterns.count * answered
        spread = np.cov(mean[:, trait], aweights=people, ddof=0)
        found.append(spread / (spread + np.average(sd[:, trait] ** 2, weights=people)))
    return pd.Series(found, pd.Index(form.traits, name="trait"), float, "reliability")


def difference_table(form: Questionnaire, draws: Draws) -> pd.DataFrame:
    mean, sd = draws["trait_mean"], draws["trait_sd"]
    difference = mean[1:] - mean[0]
    pairs = [(group, form.groups[0], trait) for group in form.groups[1:] for trait in form.traits]
    return pd.DataFrame(pairs, columns=["group", "reference", "trait"]).assign(
        **_estimates(difference, draws),
        p_positive=(difference > 0).mean(axis=-1).ravel(),
        sd_ratio=np.median(sd[1:] / sd[0], axis=-1).ravel(),
    )


def dif_table(model: Measurement, draws: Draws, evidence: Floats) -> pd.DataFrame:
    """Return a line for each item in each group but the reference.

    What was freed has draws. The rest has the pilot's normal approximation, as if it were freed.
    """
    form, (mean, sd, chance) = model.questionnaire, evidence.reshape(3, 2, -1)
    reach = ndtri((1 + draws.interval) / 2) * np.array([0, -1, 1])
    found = mean[..., None] + sd[..., None] * reach
    found[1], freed = np.exp(found[1]), model.freed[..., 1:].reshape(2, -1)
    pairs = [(i.name, form.traits[i.trait], group) for i in form.items for group in form.groups[1:]]
    table = pd.DataFrame(pairs, columns=["item", "trait", "group"])
    names = {"shift": ["shift", "lower", "upper"]}
    names["loading_ratio"] = ["loading_ratio", "ratio_lower", "ratio_upper"]
    for kind, (name, columns) in enumerate(names.items()):
        if name in draws:
            found[kind, freed[kind]] = mean_and_interval(draws[name], interval=draws.interval)
        table[columns] = found[kind]
    p_dif = 1 - (1 - chance).prod(axis=0)
    return table.assign(p_dif=p_dif, differs=p_dif >= SURELY_DIFFERS, anchor=~freed.any(axis=0))
