"""What a recognised wording says of a scale: which way it runs, and where it ends."""

import re
from dataclasses import replace

from ordinalis.advice import argument
from ordinalis.io.levels.codes import number_codes, words_of
from ordinalis.io.levels.recognition import recognise
from ordinalis.io.levels.scales import Scale, ranked_scale
from ordinalis.io.levels.wordings import Wording, word_key
from ordinalis.io.values import listing, number_of

_LONGEST = 101  # a slider from 0 to 100, with its ends in words
# Markup, "a." or "I" before the words; and an aside, a number or an emoji after them.
_DECORATION = re.compile(r"<[^<>]*>|^\(?[a-k][.)] |^i | ?\([^()]*\)$| \d+$|[^\w\s<>()]+$")
_RECODED = "; codes "


def by_meaning(scale: Scale, name: str, *, may_reverse: bool) -> Scale:
    """Put a scale in the order of its wording, where its codes or categories have another.

    Categories that run exactly backwards were put so on purpose, unless they come from codes.
    """
    if len(scale.labels) > _LONGEST:
        return scale
    words = [words_of(label) for label in scale.labels]
    if (wording := wording_of(scale)) is None:
        words = [_DECORATION.sub("", word).strip() for word in words]
        wording = recognise(words) if all(words) and len(set(words)) == len(words) else None
    if wording is None:
        # The ends alone show the direction, whatever stands between them.
        words[1:-1] = [""] * (len(words) - 2)
        if len({*words} - {""}) < 2 or not (wording := recognise([words[0], words[-1]])):
            return scale
    keys = [word_key(word) for word in words]
    heights = [wording.rungs[key][0] for key in keys if key]
    if heights == sorted(heights):
        return scale
    if heights == sorted(heights, reverse=True):
        if not may_reverse:
            note = f"{name!r} keeps its declared order, so {scale.labels[-1]!r} is highest."
            return replace(scale, notes=(note,))
        labels, change = scale.labels[::-1], "reversed"
    elif all(keys):
        order = sorted(range(len(keys)), key=heights.__getitem__)
        labels, change = tuple(scale.labels[k] for k in order), "reordered"
    else:
        return scale  # nothing says where the bare numbers belong
    note = (
        f"The codes of {name!r} were {change} to follow its wording, so {labels[-1]!r} is highest "
        f"and scores {len(labels)}. For another order, give {argument('levels')}."
    )
    source = f"standard wording: {wording.name}{_RECODED}{change}"
    return replace(ranked_scale(labels, source), notes=(note,))


def is_recoded(scale: Scale) -> bool:
    """Whether the wording overruled the file's codes, so that a number could mean either."""
    return _RECODED in scale.source


def with_both_ends(scale: Scale, name: str) -> Scale:
    """Add the levels of a wording that nobody chose."""
    wording, words = wording_of(scale), [words_of(label) for label in scale.labels]
    if wording is None or not (words[0] and words[-1]):
        return scale
    own = {word_key(word): label for word, label in zip(words, scale.labels, strict=True) if word}
    labels = [own.get(word_key(label), label) for label in wording.whole_scale(own)]
    first, last = labels.index(scale.labels[0]), labels.index(scale.labels[-1])
    codes = number_codes(scale.labels)
    keeps_codes = tuple(codes.values()) == scale.scores
    if codes:  # the numbers already show any gaps between the ends
        if not all(words) or (keeps_codes and first and scale.scores[0] in (0, 1)):
            return scale
        labels = [*labels[:first], *scale.labels, *labels[last + 1 :]]
    if not (added := [label for label in labels if label not in scale.labels]):
        return scale
    whole = ranked_scale(labels, scale.source)
    if keeps_codes:
        below = [scale.scores[0] - k for k in range(first, 0, -1)]
        above = [scale.scores[-1] + k + 1 for k in range(len(labels) - first - len(words))]
        whole = replace(whole, scores=(*below, *scale.scores, *above))
    note = (
        f"Nobody chose {listing(added)} in {name!r}, which its wording implies. If the question "
        f"had other levels, give {argument('levels')}."
    )
    return replace(whole, notes=(*scale.notes, note))


def wording_of(scale: Scale) -> Wording | None:
    """Return the standard wording that a scale's labels follow, with or without numbers."""
    if len(scale.labels) > _LONGEST:
        return None
    words = [words_of(label) for label in scale.labels if number_of(label) is None]
    return recognise(words) if len(set(words)) == len(words) > 1 else None
