"""One ranking in a saved file: its fit, its columns, and the draws of its departures."""

from dataclasses import asdict, replace

from ordinalis.posterior.draws import Draws
from ordinalis.posterior.saving.archive import expect, require, texts
from ordinalis.posterior.saving.storage import Saved
from ordinalis.regression.result import Fit
from ordinalis.tasks.rank.departures import joined_draws, split_draws
from ordinalis.tasks.rank.roles import Roles


def pack_ranking(
    fit: Fit, roles: Roles, unrated: tuple[str, ...], departures: Draws | None
) -> Saved:
    saved, count = fit.to_saved(), len(departures.variables) if departures else 0
    details = {**saved.details, **asdict(roles), "unrated": unrated, "departures": count}
    return Saved("ranking", details, saved.arrays, joined_draws(fit.draws, departures))


def unpack_ranking(saved: Saved) -> tuple[Fit, Roles, tuple[str, ...], Draws | None]:
    details = saved.details
    count = len(saved.draws.variables) - expect(details["departures"], int)
    regression, departures = split_draws(saved.draws, count)
    fit = Fit.from_saved(replace(saved, sampled=regression))
    # Format 1 has no comparisons.
    others = (expect(details.get(role), str | None) for role in ("rater", "prompt", "opponent"))
    rater, prompt, opponent = others
    has_advantage = expect(details.get("has_advantage", False), bool)
    roles = Roles(expect(details["item"], str), rater, prompt, opponent, has_advantage)
    table = fit.design.cells.table
    require(f"effect_{roles.name}" in fit.draws, "its items are not those of its model")
    require(set(roles.columns) <= set(table), "its raters are not those of its model")
    items = {tuple(table[side].cat.categories) for side in roles.sides}
    require(items == {fit.draws.variable(f"effect_{roles.name}").labels[0]}, "its items differ")
    return fit, roles, texts(details["unrated"]), departures
