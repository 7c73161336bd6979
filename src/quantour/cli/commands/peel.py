"""``quantour peel``."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from quantour.cli.clouds import (
    GeoJson,
    Measures,
    Picture,
    typed_levels,
    write_geojson,
)
from quantour.cli.console import note, say
from quantour.cli.outputs import check_paths
from quantour.cli.reading import Decimal, Sheet, TableFile

if TYPE_CHECKING:
    import pandas as pd

    from quantour.base.arrays import Bools, Floats
    from quantour.peeling import HullPeeling, Outliers, SequentialPeeling

_MOST_VOLUME_COLUMNS = 5


class _Rows:
    """The complete rows of a file's chunks, with a record of what was read."""

    def __init__(self, measures: list[str], differences: bool, missing: list[float]) -> None:
        self.measures, self.differences, self.missing, self.names = measures, differences, missing, measures
        self.used = self.left_out = 0

    def take(self, frame: "pd.DataFrame") -> tuple["Floats", "Bools"]:
        import numpy as np

        from quantour.tables import complete_rows, find_column

        names = [str(find_column(frame, measure)) for measure in self.measures]
        if len(set(names)) < len(names):
            raise ValueError(f"Each column can be a measure only once; got {', '.join(map(repr, names))}.")
        values, kept, _ = complete_rows(frame, names)
        if self.missing:
            measured = ~np.isin(values, self.missing).any(axis=1)
            values, kept[np.flatnonzero(kept)] = values[measured], measured
        self.used, self.left_out = self.used + len(values), self.left_out + len(frame) - len(values)
        if self.differences:
            self.names = [f"{first}-{second}" for first, second in pairwise(names)]
            exact = values[:, :-1] - values[:, 1:]
            typed = exact.round(9)  # 19.3 - 19.1 must tie with 18.3 - 18.1
            return np.where(np.abs(typed - exact) <= 1e-15 * np.abs(values[:, 1:]), typed, exact), kept
        self.names = names
        return values, kept

    def stream(self, frames: Iterable["pd.DataFrame"]) -> Iterator["Floats"]:
        from quantour.base.progress import tracked

        for frame in tracked(frames, "Reading"):
            yield self.take(frame)[0]
        self.report()

    def report(self) -> None:
        if not self.used:
            raise ValueError(f"No row has a number in each of {', '.join(map(repr, self.measures))}.")
        if self.left_out:
            total = self.used + self.left_out
            note(f"Left out {self.left_out:,} of {total:,} rows with a missing or invalid value.")


def _say_median(names: list[str], median: "Floats") -> None:
    say("Median: " + ", ".join(f"{name} {value:.6g}" for name, value in zip(names, median, strict=True)))


def _say_columns(columns: dict[str, Any]) -> None:
    say("".join(f"{heading:>12}" for heading in columns))
    for row in zip(*columns.values(), strict=True):
        say("".join(f"{value:>12.6g}" for value in row))


def _describe(peeling: "HullPeeling", depths: list[float]) -> None:
    stop = "" if peeling.complete else f", to depth {peeling.layer_depths[-1]:.4g}"
    say(f"{peeling.n_rows:,} rows in {peeling.n_layers:,} layers{stop}")
    columns = {"depth": depths, "layer": peeling.layer_at(depths)}
    if peeling.complete:
        _say_median(peeling.names, peeling.median)
        with suppress(ValueError):  # ties can leave no shape to measure
            columns["skewness"] = peeling.skewness(depths)
    if peeling.dimension <= _MOST_VOLUME_COLUMNS:
        try:
            columns["volume"] = peeling.volume(depths)
            if peeling.complete:
                say(f"Kurtosis K(0.5): {peeling.kurtosis():.3f}")
                say(f"Tailweight V(0.5)/V(0.1): {peeling.tailweight():.3f}")
        except ValueError as error:
            note(f"Note: {error}")
    _say_columns(columns)


def _describe_estimate(result: "SequentialPeeling", names: list[str]) -> None:
    say(f"{result.n_rows:,} rows, peeled sequentially{'' if result.exact else '; the results are estimates'}")
    _say_median(names, result.median)
    columns = {"depth": result.depths, "corners": [len(result.corners(depth)) for depth in result.depths]}
    if len(names) < _MOST_VOLUME_COLUMNS:
        columns["volume"] = [result.region(depth=depth).volume for depth in result.depths]
    _say_columns(columns)


def _write_rows(
    table: "pd.DataFrame", kept: "Bools", peeling: "HullPeeling", found: "Outliers | None", out: Path
) -> None:
    import numpy as np
    import pandas as pd

    from quantour.tables import with_columns, write_table

    layer = pd.arrays.IntegerArray(peeling.layer, peeling.layer > peeling.n_layers)
    added = {"layer": layer, "depth": pd.array(peeling.depth.round(8))}
    if found is not None:
        added["flagged"] = pd.array(found.flagged)
    places = np.where(kept, np.cumsum(kept) - 1, -1)
    added = {name: column.take(places, allow_fill=True) for name, column in added.items()}
    write_table(with_columns(table, added, prefix="peel_"), out)


def command(
    file: TableFile,
    measures: Measures,
    differences: Annotated[
        bool, Option("--differences", help="Peel the differences of neighbouring measures, such as colours.")
    ] = False,
    depth: Annotated[list[str] | None, Option(metavar="0.05,0.5", help="Depths to report and draw.")] = None,
    missing: Annotated[
        list[float] | None, Option(metavar="CODE", help="A number that means not measured, such as -9999.")
    ] = None,
    max_depth: Annotated[float, Option(help="Stop peeling at this depth.")] = 1.0,
    outliers: Annotated[str | None, Option(metavar="RULE", help="level, balloon or distortion.")] = None,
    alpha: Annotated[float | None, Option(help="For level (default 0.01) and distortion (0.05).")] = None,
    sequential: Annotated[
        bool, Option("--sequential", help="Estimate the median and contours of a file of any size.")
    ] = False,
    out: Annotated[
        Path | None, Option(help="Save every row with its layer: .csv, .xlsx or .parquet.")
    ] = None,
    geojson: GeoJson = None,
    plot: Picture = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Peel convex hulls: layers, the median, shape measures and outliers, in up to ten measurements."""
    import numpy as np

    from quantour.base.checks import as_level, check_choice
    from quantour.peeling import PeelingStream, peel_hulls
    from quantour.peeling.hulls import DEPTHS, as_depths
    from quantour.peeling.layers import check_size
    from quantour.tables import ReadOptions, read_chunks, read_table

    check_paths([file], tables=[out], plot=plot, others=[geojson])
    dimension = len(measures) - differences
    if dimension < 1 + (plot is not None) or (geojson and dimension != 2):
        raise ValueError(
            f"--geojson needs two columns to peel, --plot two or more, and peeling one; got {dimension}."
        )
    check_size(0, dimension)
    if outliers is not None:
        check_choice(outliers, "--outliers", ("level", "balloon", "distortion"))
    if alpha is not None and outliers not in ("level", "distortion"):
        raise ValueError("--alpha goes with --outliers level or --outliers distortion.")
    if sequential and (out or outliers or max_depth != 1):
        raise ValueError(
            "--sequential gives no layer for each row, so it takes no --out, --outliers or --max-depth."
        )
    max_depth = as_level(max_depth, "--max-depth", allow_one=True)
    depths = (
        as_depths(typed_levels(depth, "--depth")).tolist()
        if depth
        else [value for value in DEPTHS if value <= max_depth]
    )
    rows, options = _Rows(measures, differences, missing or []), ReadOptions(decimal=decimal, sheet=sheet)

    if sequential:
        stream = PeelingStream()
        for chunk in rows.stream(read_chunks(file, measures, options=options)):
            stream.add(chunk)
        estimate = stream.peel(depths=depths) if depth else stream.peel()
        _describe_estimate(estimate, rows.names)
        _save_shapes(estimate, estimate.depths, geojson)
        _save_plot(lambda: estimate.plot(names=rows.names), plot)
        return

    if out:
        table = read_table(file, numeric=measures, options=options)
        points, kept = rows.take(table)
        rows.report()
    else:
        chunks = []
        for chunk in rows.stream(read_chunks(file, measures, options=options)):
            check_size(rows.used, dimension)
            chunks.append(chunk)
        points = np.vstack(chunks)
    peeling = peel_hulls(points, max_depth=max_depth, names=rows.names)
    settings = {} if alpha is None else {"alpha": alpha}
    found = getattr(peeling, f"{outliers}_outliers")(**settings) if outliers else None
    _describe(peeling, depths)
    if found is not None:
        say(f"Flagged by the {outliers} rule: {found.flagged.sum():,} rows ({found.flagged.mean():.2%})")
    if out:
        _write_rows(table, kept, peeling, found, out)
    _save_shapes(peeling, depths, geojson)
    _save_plot(lambda: found.plot() if found else peeling.plot(depths=depths), plot)


def _save_shapes(result: Any, depths: Iterable[float], path: Path | None) -> None:
    if path:
        write_geojson(
            [(result.region(depth=depth).__geo_interface__, {"depth": depth}) for depth in depths], path
        )


def _save_plot(draw: Any, path: Path | None) -> None:
    if path:
        from quantour.plots.style import save_picture

        save_picture(draw(), path)
