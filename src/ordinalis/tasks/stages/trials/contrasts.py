"""Which stages the requests can tell apart."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ordinalis.arrays import Bools, Ints
from ordinalis.tasks.stages.trials.design import StageDesign
from ordinalis.words import listed


def _telling(design: StageDesign, a: int, b: int) -> list[Bools]:
    """For each task, return the questions for which two stages favour different answers."""
    return [((rule.table[a] == 1) != (rule.table[b] == 1)).any(axis=1) for rule in design.rules]


def _among_asked(design: StageDesign, by_task: list[Bools]) -> Bools:
    pairs = zip(by_task, design.counts.questions, strict=True)
    return np.concatenate([values[asked] for values, asked in pairs])


def _first_telling(design: StageDesign, a: int, b: int) -> tuple[int, int] | None:
    for task, telling in enumerate(_telling(design, a, b)):
        if telling.any():
            return task, int(telling.argmax())
    return None


def _untold_pairs(design: StageDesign) -> Iterator[tuple[int, int]]:
    for a, b in combinations(range(len(design.spec.stages)), 2):
        if not _among_asked(design, _telling(design, a, b)).any():
            yield a, b


def usual_requests(design: StageDesign) -> list[tuple[int, int]]:
    """Return each (task, question) that was asked, and one for each pair that those confuse."""
    asked = {(task, int(q)) for task, used in enumerate(design.counts.questions) for q in used}
    missed = (_first_telling(design, a, b) for a, b in _untold_pairs(design))
    return sorted(asked | {request for request in missed if request is not None})


def design_notes(design: StageDesign) -> Iterator[str]:
    """Name the stages that no request in the data separates."""
    stages, tasks = design.spec.stages, list(design.spec.rules)
    for a, b in _untold_pairs(design):
        # Adding one number to all of a question's entries changes no probability.
        differs = [np.ptp(rule.table[a] - rule.table[b], axis=1) > 0 for rule in design.rules]
        identical = not _among_asked(design, differs).any()
        remedy = ""
        if (request := _first_telling(design, a, b)) is not None:
            task, question = request
            where = f" in {tasks[task]}" if design.spec.has_tasks else ""
            remedy = f" Ask for {design.rules[task].questions[question]}{where} to separate them."
        if identical or remedy:
            basis = "the prior alone" if identical else "the prior and on wrong answers"
            yield (
                f"The requests cannot tell {stages[a]} from {stages[b]}: the split between them "
                f"rests on {basis}.{remedy}"
            )


def child_notes(design: StageDesign, likeliest: Ints) -> Iterator[str]:
    """Name the children whose own requests stop short of those that others were asked."""
    stages, children = design.spec.stages, design.responses.children
    for a in range(len(stages) - 1):
        telling = _among_asked(design, _telling(design, a, a + 1))
        untold = (design.counts.times @ telling.astype(float) == 0) & np.isin(likeliest, (a, a + 1))
        if telling.any() and untold.any():
            names = listed([children[i] for i in np.flatnonzero(untold)[:4]], int(untold.sum()))
            yield f"No request that tells {stages[a]} from {stages[a + 1]} was made of {names}."
