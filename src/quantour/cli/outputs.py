"""Refuse unusable outputs before a command does any work."""

from collections.abc import Sequence
from pathlib import Path

from quantour.base.files import check_outputs

Paths = Sequence[Path | None]


def check_paths(inputs: Paths, *, tables: Paths = (), plot: Path | None = None, others: Paths = ()) -> None:
    """No output may replace an input or another output, and each must be of a kind that can be written."""
    check_outputs([*tables, plot, *others], inputs)
    from quantour.tables.writer import check_table_path

    for table in tables:
        check_table_path(table)
    if plot is not None:
        from quantour.plots.style import check_picture_path

        check_picture_path(plot)
