"""A fitted questionnaire in a file."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from ordinalis.model.families.base import FAMILIES
from ordinalis.model.links.base import LINKS
from ordinalis.model.priors.base import priors_from_json, priors_to_json
from ordinalis.posterior.saving.archive import expect, require, texts
from ordinalis.posterior.saving.storage import Saved
from ordinalis.posterior.saving.stored_design import unpack_scale
from ordinalis.tasks.irt.analysis import Analysis
from ordinalis.tasks.irt.density import TraitPriors
from ordinalis.tasks.irt.parameters import Measurement
from ordinalis.tasks.irt.questionnaire import SKIPPED, Item, Patterns, Questionnaire
from ordinalis.tasks.irt.reading import Reading, Rows


def pack(analysis: Analysis) -> Saved:
    form, rows = analysis.form, analysis.rows
    details = {
        "items": [asdict(item) for item in form.items],
        "traits": form.traits,
        "family": form.family.name,
        "link": form.family.link.name,
        "by": form.by,
        "groups": form.groups,
        "priors": priors_to_json({k: v for k, v in vars(analysis.priors).items() if v is not None}),
        **asdict(analysis.reading),
        "respondents": rows.respondents,
        "account": rows.account,
        "notes": rows.notes,
    }
    arrays = {**vars(rows.patterns), "pattern": rows.pattern}
    arrays |= {"freed": analysis.model.freed, "evidence": analysis.evidence}
    return Saved("traits", details, arrays, analysis.draws)


def unpack(saved: Saved) -> Analysis:
    details, arrays = saved.details, saved.arrays
    form = _questionnaire(details)
    rows, shape = _rows(details, arrays, form), (2, len(form.items), len(form.groups))
    freed, evidence = arrays["freed"], arrays["evidence"]
    fits = freed.shape == shape and evidence.shape == (3, *freed[..., 1:].shape)
    require(fits and freed.dtype == bool, "its groups do not match its items")
    model = Measurement(form, freed, rows.patterns.informative(shape[2]).group_shares)
    labels = [[(v.name, v.labels) for v in each.variables] for each in (model, saved.draws)]
    require(labels[0] == labels[1], "its draws are not those of its items")
    require(len(model.group_shares) == shape[2], "one of its groups is empty")
    priors = TraitPriors.of(priors_from_json(details["priors"]), form)
    reading = Reading.of(expect(details["respondent"], str | None), details["missing"])
    return Analysis(model, priors, reading, rows, saved.draws, evidence)


def _item(entry: Mapping[str, Any]) -> Item:
    name, text = texts([entry["name"], entry["text"]])
    return Item(name, text, unpack_scale(entry["scale"]), expect(entry["trait"], int))


def _questionnaire(details: Mapping[str, Any]) -> Questionnaire:
    items = tuple(map(_item, details["items"]))
    traits, numbers = texts(details["traits"]), [item.trait for item in items]
    is_whole = numbers == sorted(numbers) and set(numbers) == set(range(len(traits)))
    require(is_whole, "its items do not match its traits")
    family = FAMILIES[details["family"]](LINKS[details["link"]])
    by = expect(details["by"], str | None)
    return Questionnaire(items, traits, family, by, texts(details["groups"]))


def _rows(details: Mapping[str, Any], arrays: Mapping[str, Any], form: Questionnaire) -> Rows:
    answers, group, count, pattern = (arrays[k] for k in ("answers", "group", "count", "pattern"))
    # Compiled code trusts these to be within their bounds.
    require(
        answers.shape == (len(form.items), *count.shape) == (len(form.items), *group.shape)
        and all(each.dtype.kind == "i" for each in (answers, group, pattern))
        and np.all((answers >= SKIPPED) & (answers < form.sets.levels[:, None]))
        and np.all((group >= 0) & (group <= len(form.groups)) & (count >= 0))
        and np.all((pattern >= 0) & (pattern < len(count))),
        "its answers do not match its items",
    )
    names = None if details["respondents"] is None else texts(details["respondents"])
    require(names is None or len(names) == len(pattern), "its respondents do not match its rows")
    patterns = Patterns(answers, group, count)
    return Rows(patterns, pattern, names, texts(details["account"]), texts(details["notes"]))
