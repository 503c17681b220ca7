"""How large a model may be. Each limit is checked before the memory is allocated."""

from ordinalis.errors import DataError

MAX_COLUMNS = 5_000  # of one linear predictor's fixed part, which the fit treats as dense
MAX_SLOPES = 100  # terms that vary by one grouping factor
MAX_ENTRIES = 200_000_000  # cells x columns of one matrix, where a factor counts as one column


def require_columns(widths: dict[str, int], limit: int, what: str) -> None:
    """Refuse more than `limit` columns. `widths` gives those of each term."""
    total = sum(widths.values())
    if total > limit:
        widest = max(widths, key=widths.__getitem__)
        raise DataError(
            f"{what} would have {total:,} columns, past the limit of {limit:,}; {widest!r} alone "
            f"makes {widths[widest]:,}. If it is an identifier, leave it out or make it a group, "
            "as in (1 | id). If it should be a number, remove the text from that column."
        )


def require_entries(rows: int, widths: dict[str, int], what: str) -> None:
    """Refuse a matrix with too many stored values. `widths` gives each term's in one row."""
    total = sum(widths.values())
    if rows * total > MAX_ENTRIES:
        widest = max(widths, key=widths.__getitem__)
        raise DataError(
            f"{what} would hold {rows:,} distinct rows x {total:,} columns, past the limit of "
            f"{MAX_ENTRIES:,} values; {widest!r} is the widest term. Use fewer terms, or round "
            "numeric predictors so that more rows are alike."
        )
