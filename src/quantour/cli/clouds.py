"""What the commands on clouds of points share: groups of points in, GeoJSON and pictures out."""

import json
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from quantour.cli.console import note
from quantour.cli.reading import account_for, missing_codes

if TYPE_CHECKING:
    import pandas as pd

    from quantour.base.arrays import Floats, Ints
    from quantour.tables import ReadOptions

Answer = TypeVar("Answer")

Measures = Annotated[
    list[str],
    typer.Option("--measure", "--column", metavar="COL", help="A measurement; give one for each axis."),
]
By = Annotated[str | None, typer.Option(metavar="COL", help="Treat each group in this column on its own.")]
SampleWeight = Annotated[str | None, typer.Option(metavar="COL", help="A column of weights.")]
GeoJson = Annotated[Path | None, typer.Option("--geojson", help="Save the shapes as GeoJSON.")]
Picture = Annotated[Path | None, typer.Option("--plot", help="Save a picture: .png, .svg or .pdf.")]

_MOST_PANELS = 36


@dataclass(frozen=True, eq=False)
class Cloud:
    """One group's complete rows."""

    group: str | None
    rows: "Ints"
    points: "Floats"
    weights: "Floats | None"

    @property
    def prefix(self) -> str:
        return "" if self.group is None else f"{self.group}: "

    def run(self, work: Callable[["Cloud"], Answer]) -> Answer:
        """Call `work`, naming the group in any refusal or warning."""
        try:
            with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
                answer = work(self)
        except ValueError as error:
            raise ValueError(f"{self.prefix}{_with_option_names(error)}") from None
        for warning in caught:
            note(f"Note: {self.prefix}{_with_option_names(warning.message)}")
        return answer


def _with_option_names(message: object) -> str:
    """The library's advice, with its keywords spelled as on the command line."""
    keywords = r"\b(n_directions|tail_share|block_size|return_period|rows_per_period)\b"
    return re.sub(keywords, lambda found: "--" + found[1].replace("_", "-"), str(message))


def typed_levels(typed: list[str], option: str) -> list[float]:
    """The numbers of an option that may be repeated or hold commas."""
    if any(re.search(r"(^|,)0,\d", text) for text in typed):
        raise ValueError(f"{option} takes a decimal point, as in 0.05,0.1; got {' '.join(typed)!r}.")
    try:
        return [float(part) for text in typed for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{option} takes numbers with commas between; got {' '.join(typed)!r}.") from None


def read_clouds(
    file: Path,
    measures: list[str],
    by: str | None,
    weight: str | None,
    *,
    keep_others: bool,
    missing: list[str] | None,
    options: "ReadOptions",
) -> tuple["pd.DataFrame", list[str], list[Cloud]]:
    """The table, its own names for the measures, and each group. Incomplete rows are left out and counted."""
    from quantour.tables import find_column, read_table
    from quantour.tables.cases import complete_groups

    codes, numeric = missing_codes(missing), [*measures, *filter(None, [weight])]
    table = read_table(
        file, columns=[by] if by else [], numeric=numeric, keep_others=keep_others, options=options
    )
    groups, tally = complete_groups(table, measures, by=by, sample_weight=weight, missing=codes)
    account_for(tally)
    return table, [str(find_column(table, name)) for name in measures], [Cloud(*group) for group in groups]


def write_geojson(features: list[tuple[dict[str, Any], dict[str, Any]]], path: Path) -> None:
    """Write (geometry, properties) pairs. Coordinates are the measures, in their own units."""
    from quantour.base.files import replacing

    listed = [{"type": "Feature", "geometry": shape, "properties": about} for shape, about in features]
    with replacing(path) as scratch:
        scratch.write_text(json.dumps({"type": "FeatureCollection", "features": listed}) + "\n")


def group_panels(clouds: list[Cloud], names: list[str]) -> list[Any]:
    """Labelled axes for each group, on shared scales."""
    from quantour.plots.style import new_panels, plain

    if len(clouds) > _MOST_PANELS:
        raise ValueError(f"--plot draws at most {_MOST_PANELS} groups; --by gives {len(clouds):,}.")
    columns = min(len(clouds), 3 if len(clouds) != 4 else 2)
    size = (6.4, 4.8) if len(clouds) == 1 else (4.4, 3.6)
    panels = list(new_panels(-(-len(clouds) // columns), columns, size=size).flat)
    for cloud, panel in zip(clouds, panels, strict=False):
        panel.set(xlabel=plain(names[0]), ylabel=plain(names[1]), title=plain(cloud.group or ""))
        if panel is not panels[0]:
            panel.sharex(panels[0])
            panel.sharey(panels[0])
    for panel in panels[len(clouds) :]:
        panel.remove()
    return panels[: len(clouds)]
