"""Read priors from the text of a flag. It is parsed, and never run."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from ordinalis.errors import OrdinalisError
from ordinalis.model.priors.base import PRIORS, Prior

_LONGEST = 10_000  # characters of one use of the flag
# A name, which may hold any character within its brackets; then a call, or a class alone.
_ONE = re.compile(r"\s*(.+?)\s*[=~]\s*(?:od\.)?([A-Za-z]+)\s*(\([^()]*\))?\s*(?:[,;]|$)")


def read_priors(given: Sequence[str]) -> dict[str, Prior]:
    """Return the priors of texts such as "coef=Normal(0, 1), sd_judge=HalfNormal(2)"."""
    priors: dict[str, Prior] = {}
    for name, prior in (pair for text in given for pair in _pairs(text.strip())):
        if name in priors:
            raise OrdinalisError(f"--priors gives {name!r} twice. Keep one.")
        priors[name] = prior
    return priors


def _pairs(text: str) -> Iterator[tuple[str, Prior]]:
    position = 0
    while position < len(text) or not position:
        if len(text) > _LONGEST or (match := _ONE.match(text, position)) is None:
            raise OrdinalisError(
                '--priors takes a name and a prior with plain numbers, as in "coef=Normal(0, 1)", '
                f"not {text[position:][:80]!r}."
            )
        yield match[1], _prior(match[2], match[3] or "()")
        position = match.end()


def _prior(name: str, arguments: str) -> Prior:
    kinds = {known.lower(): kind for known, kind in PRIORS.items()}
    if (kind := kinds.get(name.lower())) is None:
        raise OrdinalisError(f"--priors knows {', '.join(PRIORS)}; not {name!r}.")
    try:
        call: Any = ast.parse(f"prior{arguments}", mode="eval").body
        named = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return kind(*map(ast.literal_eval, call.args), **named)
    except OrdinalisError:
        raise
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        wanted = ", ".join(field.name for field in fields(kind))
        raise OrdinalisError(
            f"--priors takes {kind.__name__}({wanted}) with plain numbers, not "
            f"{(name + arguments)[:80]!r}."
        ) from None
