"""Phrases that the printout, the plots and the checks share."""


def children_counted(count: int) -> str:
    """Return "1 child" or "2,400 children"."""
    return f"{count:,} {'child' if count == 1 else 'children'}"


def share_in_words(share: float) -> str:
    """Return "15%", "0.2%" or "under 0.1%"."""
    if share < 0.001:
        return "under 0.1%"
    return f"{share:.0%}" if 0.01 <= share <= 0.99 else f"{share:.1%}"
