"""Bring the document of an older file up to today's format, one version at a time."""

from collections.abc import Callable, Iterator
from typing import Any

Document = dict[str, Any]


def migrate(document: Document, arrays: dict[str, Any]) -> None:
    """Change `document` and `arrays` in place."""
    for step in _STEPS[document["format"] - 1 :]:
        step(document, arrays)


def _entries_with(value: Any, *keys: str) -> Iterator[Document]:
    """Yield each dict, at any depth, that has all of `keys`: results nest inside others."""
    if isinstance(value, dict):
        if all(key in value for key in keys):
            yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _entries_with(inner, *keys)


def _format_1_domain(name: str) -> str:
    """Return the values that a variable can take, which format 1 told only by its name."""
    name = name.removeprefix("scale_")
    if name.startswith("sd_") or name in ("cut_spread", "evidence"):
        return "positive"
    if name.startswith("steps_") or name in ("baseline", "cut_base", "base_rate", "stage_share"):
        return "simplex"
    return "correlation" if name.startswith("cor_") else "real"


def _from_format_1(document: Document, arrays: dict[str, Any]) -> None:
    for variable in _entries_with(document, "name", "dims", "labels", "role"):
        variable["domain"] = _format_1_domain(variable["name"])
    for design in _entries_with(document, "spec", "columns", "scales"):
        design["spec"]["conventions"] = 1
        design["priors"] = None  # the defaults of that time are worked out again
        if (cuts := design["spec"]["cuts"])["kind"] == "PinnedCuts":
            cuts |= {"first": 1.5, "last": len(design["scales"][0]["labels"]) - 0.5}
    if document.get("kind") == "ranking":
        # With no columns to average over, scores stay those of a typical rater and prompt.
        document["details"] |= {"rater": None, "prompt": None, "departures": 0}


_STEPS: tuple[Callable[[Document, dict[str, Any]], None], ...] = (_from_format_1,)
FORMAT_VERSION = len(_STEPS) + 1
