"""What the data cannot determine, found before fitting."""

from ordinalis.model.design import Design
from ordinalis.model.findings import Finding
from ordinalis.model.identifiability.anchors import absorption, shift, stretch
from ordinalis.model.identifiability.audit import Audit
from ordinalis.model.identifiability.collinearity import collinearity, too_few_patterns
from ordinalis.model.identifiability.groups import (
    disconnected_sets,
)
from ordinalis.model.identifiability.separation import separation
from ordinalis.model.identifiability.unseen import empty_levels, runaway_scales


def check_identifiability(
    design: Design, *, maximum_likelihood: bool = False
) -> tuple[Finding, ...]:
    """Return the model's degeneracies, fatal ones first.

    For `maximum_likelihood`, every prior but `Fixed` counts as flat.
    """
    audit = Audit(design, maximum_likelihood)
    findings = [*absorption(audit), *shift(audit), *stretch(audit)]
    # A redundant direction would show again, less clearly, in each of the later linear checks.
    for check in (collinearity, too_few_patterns, separation):
        if not any(finding.fatal for finding in findings):
            findings += check(audit)
    findings += [*empty_levels(audit), *runaway_scales(audit)]
    for part in (design.encoding.cuts, *design.encoding.terms):
        findings += part.findings(design.rows[part], audit.evidence)
    findings += disconnected_sets(audit)
    # Groups whose spellings were merged can no longer be told apart either.
    findings += [Finding(note, fatal=False) for note in design.cells.notes]
    return tuple(sorted(findings, key=lambda finding: not finding.fatal))
