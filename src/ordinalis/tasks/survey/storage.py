"""A survey in a saved file."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.io.survey_design import DesignColumns, SurveyDesign
from ordinalis.posterior.saving.archive import expect, require, texts
from ordinalis.posterior.saving.storage import Saved, bundle, unbundle
from ordinalis.posterior.saving.stored_design import unpack_scale
from ordinalis.regression.result import Fit
from ordinalis.tasks.survey.blocks import NUMBERS, Block
from ordinalis.tasks.survey.bootstrapped import Bootstrapped
from ordinalis.tasks.survey.fitted import Fitted
from ordinalis.tasks.survey.responses import Grouping, Item, Responses
from ordinalis.tasks.survey.settings import Settings

_BLOCK_ARRAYS = ("sizes", "estimates", "differences")
_BLOCK_LABELS = ("item", "by", "segment", "groups", "measures", "orderings", "pairs")


def pack_survey(analysis: Bootstrapped | Fitted, title: str | None) -> Saved:
    """Return what is written."""
    if isinstance(analysis, Fitted):
        details = {"top": analysis.top, "reference": analysis.reference, "borrowed": analysis.notes}
        parts = [fit.to_saved() for fit in analysis.fits.values()]
        return bundle("survey", {**details, "title": title}, parts)
    stored, arrays = _pack_responses(analysis.responses)
    for name in _BLOCK_ARRAYS:
        arrays[name] = np.concatenate([getattr(block, name).ravel() for block in analysis.blocks])
    stored |= {
        "title": title,
        "settings": asdict(analysis.settings),
        "account": analysis.account,
        "blocks": [{key: getattr(each, key) for key in _BLOCK_LABELS} for each in analysis.blocks],
    }
    return Saved("survey", stored, arrays, analysis.checked)


def unpack_survey(saved: Saved) -> tuple[Bootstrapped | Fitted, str | None]:
    """Invert `pack_survey`."""
    details = saved.details
    title = expect(details.get("title"), str | None)
    if "parts" in details:
        fits = {fit.design.spec.answer: fit for fit in map(Fit.from_saved, unbundle(saved))}
        top, reference = (
            expect(details["top"], int | None),
            expect(details["reference"], str | None),
        )
        require(fits and (top is None or top > 0), "it holds no survey")
        return Fitted(fits, top, reference, texts(details["borrowed"])), title
    responses = _unpack_responses(details, saved.arrays)
    blocks = list(_unpack_blocks(details["blocks"], saved.arrays))
    items = {item.name for item in responses.items}
    require(items and items == {block.item for block in blocks}, "its results are of other items")
    account = {heading: texts(lines) for heading, lines in details["account"].items()}
    settings = _unpack_settings(details["settings"], saved)
    return Bootstrapped(responses, settings, blocks, account, saved.draws), title


def _pack_responses(responses: Responses) -> tuple[dict[str, Any], dict[str, Any]]:
    design, groupings = responses.design, [g for g in (*responses.by, responses.wave) if g]
    arrays = {
        "answers": responses.answers,
        "count": responses.count,
        "person": responses.person,
        "weight": design.weight,
        "stratum": design.stratum,
        "cluster": design.cluster,
        **{f"group/{number}": grouping.group for number, grouping in enumerate(groupings)},
    }
    details = {
        "items": [asdict(item) for item in responses.items],
        "groupings": [
            {"name": g.name, "labels": g.labels, "ordered": g.is_ordered} for g in groupings
        ],
        "has_total": responses.has_total,
        "has_waves": responses.wave is not None,
        "respondent": responses.respondent,
        "design": asdict(design.columns),
        "rows_read": responses.rows_read,
        "notes": responses.notes,
    }
    return details, {name: array for name, array in arrays.items() if array is not None}


def _unpack_responses(details: Mapping[str, Any], arrays: Mapping[str, Any]) -> Responses:
    count, weight = arrays["count"], arrays["weight"]
    is_sound = count.shape == weight.shape == (len(count),) and np.isfinite(count + weight).all()
    require(is_sound and (count > 0).all() and (weight >= 0).all(), "its weights are impossible")

    def codes(values: Any, least: int = 0, limit: int = len(count)) -> Ints:
        is_sound = values.shape == count.shape and values.dtype.kind == "i"
        require(is_sound and least <= values.min() <= values.max() < limit, "a row is impossible")
        return values  # type: ignore[no-any-return]

    items = tuple(map(_unpack_item, details["items"]))
    for item, answers in zip(items, arrays["answers"], strict=True):
        codes(answers, -1, len(item.covers))
    groupings = [
        Grouping(
            expect(entry["name"], str),
            texts(entry["labels"]),
            codes(arrays[f"group/{number}"], -1, len(entry["labels"])),
            expect(entry["ordered"], bool),
        )
        for number, entry in enumerate(details["groupings"])
    ]
    wave = groupings.pop() if details["has_waves"] else None
    person, cluster = (codes(arrays[k]) if k in arrays else None for k in ("person", "cluster"))
    columns = DesignColumns(**{k: expect(v, str | None) for k, v in details["design"].items()})
    return Responses(
        items=items,
        answers=arrays["answers"],
        count=count,
        by=tuple(groupings),
        has_total=expect(details["has_total"], bool),
        wave=wave,
        respondent=expect(details["respondent"], str | None),
        person=person,
        design=SurveyDesign(columns, weight, codes(arrays["stratum"]), cluster),
        rows_read=expect(details["rows_read"], int),
        notes=texts(details["notes"]),
    )


def _unpack_item(entry: Mapping[str, Any]) -> Item:
    scale = unpack_scale(entry["scale"])
    dropped = {reason: expect(rows, int) for reason, rows in entry["dropped"].items()}
    ranges = _pairs(entry["ranges"], len(scale.labels))
    return Item(expect(entry["name"], str), expect(entry["text"], str), scale, ranges, dropped)


def _unpack_settings(entry: Mapping[str, Any], saved: Saved) -> Settings:
    top, alpha = expect(entry["top"], int | None), entry["concentrations"]
    require(top is None or top > 0, "its top box is empty")
    return Settings(
        top=top,
        reference=expect(entry["reference"], str | None),
        dropout=expect(entry["dropout"], bool),
        link=expect(entry["link"], str),
        concentrations=alpha and tuple(map(float, alpha)),
        chains=saved.draws.chains,
        draws=saved.draws.draws,
        seed=saved.draws.samples.seed,
        interval=saved.draws.interval,
    )


def _unpack_blocks(entries: Any, arrays: Mapping[str, Any]) -> Iterator[Block]:
    rest = {name: arrays[name].astype(float, copy=False) for name in _BLOCK_ARRAYS}

    def take(name: str, *shape: int) -> Floats:
        own, rest[name] = np.split(rest[name], [math.prod(shape)])
        return own.reshape(shape)

    for entry in entries:
        groups = texts(entry["groups"])
        measures, orderings = (
            tuple((expect(name, str), expect(level, str | None)) for name, level in entry[key])
            for key in ("measures", "orderings")
        )
        pairs = _pairs(entry["pairs"], len(groups))
        yield Block(
            expect(entry["item"], str),
            expect(entry["by"], str | None),
            expect(entry["segment"], str | None),
            groups,
            measures,
            orderings,
            pairs,
            take("sizes", len(groups), 2),
            take("estimates", len(groups), len(measures), len(NUMBERS)),
            take("differences", len(pairs), len(measures + orderings), len(NUMBERS)),
        )
    require(not any(map(len, rest.values())), "its results do not match their labels")


def _pairs(entries: Any, limit: int) -> tuple[tuple[int, int], ...]:
    pairs = tuple((expect(a, int), expect(b, int)) for a, b in entries)
    require(all(0 <= place < limit for pair in pairs for place in pair), "a place is impossible")
    return pairs
