"""quantour bagplot: the outliers in two measurements."""

from pathlib import Path
from typing import Annotated

import typer

from quantour.cli.clouds import (
    By,
    GeoJson,
    Measures,
    Picture,
    SampleWeight,
    group_panels,
    read_clouds,
    write_geojson,
)
from quantour.cli.console import note
from quantour.cli.outputs import check_paths
from quantour.cli.reading import Decimal, Encoding, Missing, Sheet, TableFile, read_options

_PLACES = ("missing", "bag", "loop", "outside")


def command(
    file: TableFile,
    measures: Measures,
    by: By = None,
    sample_weight: SampleWeight = None,
    factor: Annotated[float, typer.Option(help="How many times larger the fence is than the bag.")] = 3.0,
    out: Annotated[Path | None, typer.Option(help="Save the rows: .csv, .xlsx or .parquet.")] = None,
    geojson: GeoJson = None,
    plot: Picture = None,
    missing: Missing = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Find outliers in two measurements by the exact bagplot, and print every row with its place."""
    import numpy as np
    import pandas as pd

    from quantour.depth import bagplot
    from quantour.tables import with_columns, write_table
    from quantour.tables.writer import check_table_path

    if len(measures) != 2:
        raise ValueError(f"A bagplot needs --measure exactly twice; got {len(measures)}.")
    check_paths([file], tables=[out], plot=plot, others=[geojson])
    reading = read_options(decimal, sheet, encoding)
    table, names, clouds = read_clouds(
        file, measures, by, sample_weight, keep_others=True, missing=missing, options=reading
    )
    check_table_path(out, len(table))
    panels = group_panels(clouds, names) if plot else []
    places, bagplots = np.zeros(len(table), dtype=int), []
    for cloud in clouds:
        found = cloud.run(lambda cloud: bagplot(cloud.points, sample_weight=cloud.weights, factor=factor))
        places[cloud.rows] = np.where(found.flagged, 3, 2 - found.bag.contains(cloud.points))
        center = ", ".join(f"{name} {value:.8g}" for name, value in zip(names, found.center, strict=True))
        note(
            f"{cloud.prefix}{found.flagged.sum():,} of {len(cloud.rows):,} rows flagged; centre at {center}."
        )
        bagplots.append(found)

    if geojson:
        features = []
        for cloud, found in zip(clouds, bagplots, strict=True):
            shapes = {
                "center": {"type": "Point", "coordinates": found.center.tolist()},
                **{part: getattr(found, part).__geo_interface__ for part in ("bag", "fence", "loop")},
                "outliers": {"type": "MultiPoint", "coordinates": cloud.points[found.flagged].tolist()},
            }
            features += [(shape, {"group": cloud.group, "part": part}) for part, shape in shapes.items()]
        write_geojson(features, geojson)
    if plot:
        from quantour.plots.style import save_picture

        for found, panel in zip(bagplots, panels, strict=True):
            found.plot(panel)
        save_picture(panels[0], plot)
    added = {
        "place": pd.Categorical.from_codes(places, _PLACES),
        "flagged": pd.arrays.BooleanArray(places == 3, mask=places == 0),
    }
    write_table(with_columns(table, added, prefix="bagplot_"), out)
