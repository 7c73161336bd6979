"""The argument and options shared by the commands that read a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quantour.cli.console import note

if TYPE_CHECKING:
    from quantour.tables import ReadOptions
    from quantour.tables.cases import Tally

_PANEL = "If the file is ambiguous"

TableFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A table: CSV, TSV, XLSX, Parquet, SPSS, Stata or SAS.")
]
Decimal = Annotated[
    str | None,
    typer.Option("--decimal", metavar=".|,", help="The decimal mark in 1,234.", rich_help_panel=_PANEL),
]
Sheet = Annotated[
    str | None,
    typer.Option("--sheet", help="A workbook's sheet, by name or number.", rich_help_panel=_PANEL),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding", metavar="NAME", help="The text's code page, such as cp1251.", rich_help_panel=_PANEL
    ),
]
DateOrder = Annotated[
    str | None,
    typer.Option(
        "--date-order", metavar="dmy|mdy|ymd", help="How to read 03/04/2020.", rich_help_panel=_PANEL
    ),
]
Missing = Annotated[
    list[str] | None,
    typer.Option("--missing", metavar="CODES", help="Numbers that mean 'not measured', such as 999,99.9."),
]


def read_options(decimal: str | None, sheet: str | None, encoding: str | None) -> "ReadOptions":
    """The options that settle an ambiguous file."""
    from quantour.tables import ReadOptions

    return ReadOptions(decimal=decimal, sheet=sheet, encoding=encoding)


def account_for(tally: "Tally") -> None:
    """Refuse a file whose complete rows will not do, or else say what was left out."""
    tally.check()
    if tally.left_out:
        note(tally.note())


def missing_codes(texts: list[str] | None) -> list[float]:
    """The numbers that ``--missing`` was given, once or several times."""
    try:
        return [float(code) for text in texts or [] for code in text.split(",")]
    except ValueError:
        raise typer.BadParameter(f"--missing takes numbers such as 999,99.9; got {texts}.") from None
