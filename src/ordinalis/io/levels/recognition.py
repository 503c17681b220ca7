"""Find the wording that some labels belong to: a listed one, or one that follows a pattern.

The pattern is a word in several degrees: "Not at all useful" to "Extremely useful", or with its
opposite, "Much worse" to "Much better".
"""

import re
from collections.abc import Collection

from ordinalis.io.levels.wordings import Wording, word_key, wordings
from ordinalis.io.values import fold

# From weakest to strongest. Degrees on one rung have no certain order between them.
_DEGREES = (
    "Slightly {} | {} slightly | A little {} | {} a little | A bit {} | Mildly {} | Minimally {}",
    "Somewhat {} | {} somewhat | Tend to {}",
    "{} | Moderately {} | {} moderately | Fairly {} | Rather {} | Mostly {} | Pretty {} | "
    "{} a moderate amount",
    "Quite {} | Considerably {} | Significantly {}",
    "Very {} | Much {} | Strongly {} | {} strongly | Highly {} | {} a lot | A lot {} | Far {}",
    "Very much {} | {} very much | Very strongly {}",
    "Extremely {} | {} extremely | {} a great deal | Completely {} | Totally {}",
)
_ONE_SIDED = (
    "Not at all {} | Not {} at all",
    "Not {}",
    f"{_DEGREES[0]} | Not very {{}} | Not so {{}} | Not too {{}}",
    *_DEGREES[1:],
)
_ONE_SIDED_FORMS = (
    ("Not at all {}", "Slightly {}", "Moderately {}", "Very {}", "Extremely {}"),
    ("Not at all {}", "Not so {} | Slightly {}", "Somewhat {}", "Very {}", "Extremely {}"),
    ("Not at all {}", "Slightly {}", "Somewhat {}", "Moderately {}", "Extremely {}"),
    (_ONE_SIDED[0], "Not very {} | Not too {}", "Somewhat {} | Fairly {} | Quite {}", "Very {}"),
    ("Not at all {} | Not {}", "Somewhat {} | A little {}", "Very {}"),
    ("Not too {}", "Pretty {}", "Very {}"),
)
_MIDDLES = (
    "Neutral | Neither | About the same | The same | Same | No change | Unchanged | No difference "
    "| No different | Stayed the same | Equal | Tie | Average | Stayed about the same "
    "| Stay the same | Remained the same | About right | Just right | About the right amount"
)
# The lower word, then the higher. Pairs such as unclear and clear need no entry.
_OPPOSITES = (
    *(("worse", "better"), ("worse", "improved"), ("worsened", "improved"), ("less", "more")),
    *(("lower", "higher"), ("decreased", "increased"), ("below", "above"), ("low", "high")),
    *(("difficult", "easy"), ("hard", "easy"), ("harder", "easier"), ("bad", "good")),
    *(("poor", "good"), ("negative", "positive"), ("negatively", "positively"), ("false", "true")),
    *(("oppose", "support"), ("oppose", "favor"), ("oppose", "favour"), ("weak", "strong")),
    *(("sad", "happy"), ("slow", "fast"), ("useless", "useful"), ("boring", "interesting")),
    *(("little", "much"), ("few", "many")),
)
_NEGATION = re.compile(r"(?:un|dis|in|im|ir|il|non-?)(.+)")
# Longest first, so that "very much better" is not "much better" in the degree "very".
_SHAPES = [
    re.compile(re.escape(shape.lower()).replace(r"\{\}", r"([^\W\d][^\d|{}]*)"))
    for shape in sorted(" | ".join(_ONE_SIDED).split(" | "), key=len, reverse=True)
]
_NEITHER = re.compile(r"neither ([^|{}]+) n?or ([^|{}]+)")


def recognise(labels: Collection[str]) -> Wording | None:
    """Return a wording that holds all the labels, if every such wording orders them alike."""
    keys = {word_key(label) for label in labels}
    listed = [(wording, order) for wording in wordings() if (order := wording.order(keys))]
    if any(order != listed[0][1] for _, order in listed):
        return None
    found = [wording for wording, _ in listed]
    pattern = _patterned(labels)
    if pattern and (order := pattern.order(keys)) and (not listed or order == listed[0][1]):
        # A listed wording knows its own forms, unless it is a two-sided one seen from one side.
        found += [pattern] if all(wording.mirror for wording in found) else []
    return min(found, key=lambda wording: len(wording.whole_scale(keys)), default=None)


def _patterned(labels: Collection[str]) -> Wording | None:
    texts = {fold(label).replace("_", " ").rstrip(".") for label in labels}
    middles = {t for t in texts if t in _MIDDLES.lower().split(" | ") or _NEITHER.fullmatch(t)}
    words = {word for t in middles if (both := _NEITHER.fullmatch(t)) for word in both.groups()}
    for text in texts - middles:
        match = next(filter(None, (shape.fullmatch(text) for shape in _SHAPES)), None)
        if match is None:
            return None
        words.add(match[1])
    if not middles and all(text.removeprefix("not ") in words for text in texts):
        return None  # "Fiction" and "Nonfiction" are kinds: only degrees make a scale
    # Only the two-sided pattern steps from "Moderately" to "Extremely" with no "Very" or "Not".
    degrees = {text.split()[0] for text in texts}
    is_half = {"moderately", "extremely"} <= degrees and not degrees & {"very", "not"}
    if len(words) == 1 and not middles and not is_half:
        return _one_sided(words.pop(), texts)
    if len(words) == 1:
        words = next((set(pair) for pair in _OPPOSITES if words <= set(pair)), words)
    if len(words) != 2:
        return None
    for low, high in (sorted(words), sorted(words, reverse=True)):
        if _is_below(low, high):
            middle = " | ".join([_MIDDLES, *(text.capitalize() for text in sorted(middles))])
            rungs = [*_spelt(_DEGREES[::-1], low), middle, *_spelt(_DEGREES, high)]
            return Wording.of(f"{low} to {high}", rungs, mirrored=True)
    return None


def _one_sided(word: str, texts: Collection[str]) -> Wording | None:
    is_low = word.startswith(("un", "dis")) or any(word == low for low, _ in _OPPOSITES)
    if is_low and not any(text.startswith("not ") for text in texts):
        return None  # "Very bad" may be the top of one side, or the bottom of two
    forms = [_spelt(form, word) for form in _ONE_SIDED_FORMS]
    return Wording.of(f"how {word}", _spelt(_ONE_SIDED, word), forms=forms)


def _is_below(low: str, high: str) -> bool:
    """Whether the first is the opposite of the second, and the lower: "less likely"."""
    pairs = list(zip(low.split(), high.split(), strict=False))
    differing = [(a, b) for a, b in pairs if a != b]
    if len(differing) != 1 or len(low.split()) != len(high.split()):
        return False
    lower, higher = differing[0]
    negated = _NEGATION.fullmatch(lower)
    lacking = lower.endswith("less") and lower.removesuffix("less") + "ful" == higher
    return differing[0] in _OPPOSITES or lacking or (negated is not None and negated[1] == higher)


def _spelt(rungs: Collection[str], word: str) -> list[str]:
    return [
        " | ".join(shape.format(word).capitalize() for shape in rung.split(" | ")) for rung in rungs
    ]
