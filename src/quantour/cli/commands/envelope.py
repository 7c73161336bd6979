"""quantour envelope: depth contours and extreme contours of a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from quantour.cli.clouds import (
    By,
    Cloud,
    GeoJson,
    Measures,
    Picture,
    SampleWeight,
    group_panels,
    read_clouds,
    typed_levels,
    write_geojson,
)
from quantour.cli.console import note
from quantour.cli.outputs import check_paths
from quantour.cli.reading import Decimal, Encoding, Missing, Sheet, TableFile, read_options

if TYPE_CHECKING:
    import pandas as pd

    from quantour.geometry import Region

Contour = tuple["Region", dict[str, Any]]


def _levels_option(name: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(name, metavar="LEVELS", help=text, rich_help_panel=panel)


def _tail_option(text: str, metavar: str = "NUMBER") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Extreme contours")


def command(
    file: TableFile,
    measures: Measures,
    p: Annotated[
        list[str] | None, _levels_option("--p", "Shares beyond a tangent, such as 0.01,0.1.")
    ] = None,
    coverage: Annotated[
        list[str] | None, _levels_option("--coverage", "Shares enclosed. With no levels given, 0.9,0.5.")
    ] = None,
    by: By = None,
    sample_weight: SampleWeight = None,
    n_directions: Annotated[int | None, typer.Option(help="Approximate from this many directions.")] = None,
    quantile_type: Annotated[
        int, typer.Option(min=1, max=9, help="Hyndman and Fan's type, as in R; needs --n-directions.")
    ] = 1,
    extreme: Annotated[str | None, _tail_option("Fit tail models.", "threshold|blocks")] = None,
    return_period: Annotated[
        list[str] | None,
        _levels_option("--return-period", "Instead of --p; needs --rows-per-period.", "Extreme contours"),
    ] = None,
    rows_per_period: Annotated[float | None, _tail_option("Rows in a period, such as a year.")] = None,
    tail_share: Annotated[float | None, _tail_option("The share of rows beyond each threshold.")] = None,
    block_size: Annotated[int | None, _tail_option("Rows in a block.")] = None,
    out: Annotated[Path | None, typer.Option(help="Save the vertices: .csv, .xlsx or .parquet.")] = None,
    depths: Annotated[Path | None, typer.Option(help="Save every row with its depth.")] = None,
    geojson: GeoJson = None,
    plot: Picture = None,
    missing: Missing = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Print the vertices of depth contours, exact for two measurements, or of extreme contours."""
    from quantour.base.checks import check_choice
    from quantour.tables import write_table
    from quantour.tables.writer import check_table_path

    given = {"p": p, "coverage": coverage, "return_period": return_period}
    levels = {
        name: typed_levels(typed, "--" + name.replace("_", "-")) for name, typed in given.items() if typed
    } or {"coverage": [0.9, 0.5]}
    tail = {"rows_per_period": rows_per_period, "tail_share": tail_share, "block_size": block_size}
    if len(levels) > 1:
        raise ValueError("Give only one of --p, --coverage and --return-period.")
    if extreme is None and (return_period or any(value is not None for value in tail.values())):
        raise ValueError("The options for extreme contours need --extreme threshold or --extreme blocks.")
    if extreme is not None:
        check_choice(extreme, "--extreme", ["threshold", "blocks"])
    elif quantile_type != 1 and n_directions is None and len(measures) <= 2:
        raise ValueError("Only --quantile-type 1 has an exact envelope; add --n-directions (say 360).")
    if extreme is not None and ("coverage" in levels or sample_weight or quantile_type != 1):
        raise ValueError(
            "--extreme needs --p or --return-period, and takes no --sample-weight or --quantile-type."
        )
    if (geojson or plot) and len(measures) != 2:
        raise ValueError(f"--geojson and --plot need --measure exactly twice; got {len(measures)}.")
    check_paths([file], tables=[out, depths], plot=plot, others=[geojson])
    reading = read_options(decimal, sheet, encoding)
    table, names, clouds = read_clouds(
        file, measures, by, sample_weight, keep_others=depths is not None, missing=missing, options=reading
    )
    check_table_path(depths, len(table))
    panels = group_panels(clouds, names) if plot else []
    options = {"method": quantile_type} if extreme is None else {"method": extreme, **tail}
    contours = [cloud.run(lambda cloud: _contours(cloud, levels, n_directions, options)) for cloud in clouds]
    listed = [contour for group in contours for contour in group]
    vertices = _vertex_table(listed, names)

    if depths:
        write_table(_with_depths(table, clouds, n_directions), depths)
    if geojson:
        write_geojson([(region.__geo_interface__, about) for region, about in listed], geojson)
    if plot:
        from quantour.plots.depth import plot_points
        from quantour.plots.regions import plot_regions
        from quantour.plots.style import save_picture

        labels = [
            f"{name.replace('_', ' ')} {level:g}" for name, values in levels.items() for level in values
        ]
        for cloud, group, panel in zip(clouds, contours, panels, strict=True):
            plot_points(cloud.points, panel)
            plot_regions([region for region, _ in group], panel, labels=labels)
        save_picture(panels[0], plot)
    write_table(vertices, out)


def _contours(cloud: Cloud, levels: dict[str, Any], n_directions: int | None, options: Any) -> list[Contour]:
    """Each level's region, with what the outputs say about it."""
    import numpy as np

    from quantour.depth.envelopes import indexed_envelopes

    ((index, values),) = levels.items()
    if isinstance(options["method"], str):
        from quantour.depth import extreme_envelope

        regions = extreme_envelope(cloud.points, **levels, n_directions=n_directions, **options)
        facts = [{index: value} for value in values]
    else:
        regions, masses = indexed_envelopes(
            cloud.points, levels.get("p"), levels.get("coverage"), cloud.weights, n_directions, **options
        )
        facts = [{index: value, "p": float(p)} for value, p in zip(values, masses, strict=True)]
    contours = []
    for region, value, fact in zip(regions, values, facts, strict=True):
        if region.is_empty:
            note(f"Note: {cloud.prefix}no point is deep enough for {index} {value:g}; that contour is empty.")
        enclosed = float(np.average(region.contains(cloud.points), weights=cloud.weights))
        about = {**fact, "enclosed": enclosed, "volume": region.volume, "exact": region.exact}
        contours.append((region, about if cloud.group is None else {"group": cloud.group, **about}))
    return contours


def _vertex_table(contours: list[Contour], names: list[str]) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    from quantour.tables.frames import unclashed

    corners = [region.vertices for region, _ in contours]
    counts = [len(vertices) for vertices in corners]
    facts = {key: np.repeat([about[key] for _, about in contours], counts) for key in contours[0][1]}
    facts["vertex"] = np.concatenate([np.arange(1, count + 1) for count in counts])
    return pd.DataFrame(
        unclashed(facts, names, "envelope_") | dict(zip(names, np.vstack(corners).T, strict=True))
    )


def _with_depths(table: "pd.DataFrame", clouds: list[Cloud], n_directions: int | None) -> "pd.DataFrame":
    import numpy as np

    from quantour.depth import halfspace_depth
    from quantour.depth.directional import direction_count
    from quantour.tables import with_columns

    if (dimension := clouds[0].points.shape[1]) > 3:
        n_directions = direction_count(n_directions, dimension)
    depths = np.full(len(table), np.nan)
    for cloud in clouds:
        depths[cloud.rows] = cloud.run(
            lambda cloud: halfspace_depth(
                cloud.points, sample_weight=cloud.weights, n_directions=n_directions
            )
        )
    name = "depth" if n_directions is None else "depth_bound"
    return with_columns(table, {name: depths}, prefix="envelope_")
