"""Words for answers that name their levels, and so read rightly on a scale that counts down."""

from ordinalis.io.levels.scales import Scale
from ordinalis.io.values import number_of


def counts_down(scale: Scale) -> bool:
    """Return whether the later levels have the lower numbers, so that "higher" would mislead."""
    return scale.scores[0] > scale.scores[-1]


def level_name(scale: Scale, level: int) -> str:
    """Return a level as it stands in a sentence: a number as it is, and words in quotes."""
    label = scale.labels[level]
    return label if number_of(label) is not None else f'"{label}"'


def level_span(scale: Scale, first: int, last: int) -> str:
    """Return "4", "4 or 5" or "0 to 2": the levels at these positions, lowest number first."""
    ends = (last, first) if counts_down(scale) else (first, last)
    names = dict.fromkeys(level_name(scale, level) for level in ends)
    return (" or " if last == first + 1 else " to ").join(names)


def direction(scales: tuple[Scale, ...], noun: str, *, up: bool = True) -> str:
    """Return "higher pain" or, where the scale counts down, "pain nearer 0"."""
    if not any(map(counts_down, scales)):
        return f"{'higher' if up else 'lower'} {noun}"
    return f"{noun} nearer {far_end(scales, up=up)}"


def far_end(scales: tuple[Scale, ...], *, up: bool = True) -> str:
    """Name the level at which the scales end or, unless `up`, begin."""
    ends = {level_name(scale, -1 if up else 0) for scale in scales}
    return ends.pop() if len(ends) == 1 else f"the {'last' if up else 'first'} level"
