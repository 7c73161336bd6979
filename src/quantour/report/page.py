"""Fill the page's template, and seal it so that it cannot reach the network."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from quantour import __version__
from quantour.base.files import PathLike, check_outputs, replacing
from quantour.charts.chart import GrowthChart
from quantour.charts.vocabulary import axis_label
from quantour.report.children import age_text, screen_children
from quantour.report.figures import figure_data, own_envelopes

_SCRIPTS = ("panels.js", "tube.js", "controls.js")


def write_report(
    chart: GrowthChart,
    path: PathLike,
    data: Any = None,
    *,
    children: Any = None,
    id: str | None = None,
    coverage: float = 0.95,
    **source: Any,
) -> None:
    """Write one self-contained HTML page about a chart, or about a screening against it.

    Parameters
    ----------
    chart : GrowthChart
    path : path
    data : frame, optional
        Children to screen. The page holds their row numbers, `id` and the chart's own columns only.
    children : frame, optional
        Children to mark, unnamed, on the chart's own report, which otherwise holds no individual's data.
    id : str, optional
        The column of `data` that names each child.
    coverage : float
        The share of the reference inside the outer envelope.
    **source
        How to read the frame, as in `GrowthChart.screen`.
    """
    check_outputs([path])
    if data is not None and children is not None:
        raise ValueError("Give data for a screening report or children for the chart's report, not both.")
    frame = children if data is None else data
    for name, value in ({"id": id} | (source if frame is None else {})).items():
        if value is not None and data is None:
            raise ValueError(f"Only a screening report takes {name}; give data too, or leave it out.")
    screened = None if frame is None else screen_children(chart, frame, id, coverage, source)
    figures = figure_data(chart, coverage, screened)
    if screened is not None and data is not None:
        figures["ownEnvelopes"] = own_envelopes(screened, figures["coverages"])
    assets = files("quantour.report") / "assets"
    scripts = [get_plotlyjs(), "\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS)]
    page = (
        _templates()
        .get_template("page.html")
        .render(
            chart=chart,
            spec=chart.spec,
            age_label=chart.spec.age_label,
            coverage=coverage,
            children=screened,
            screening=data is not None,
            figures=figures,
            scripts=scripts,
            policy=_security_policy(scripts),
            version=__version__,
        )
    )
    with replacing(path) as scratch:
        scratch.write_bytes(page.encode("utf-8", "replace"))


def _security_policy(scripts: list[str]) -> str:
    """The browser loads nothing, and runs these scripts and no others."""
    hashes = " ".join(
        f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'" for script in scripts
    )
    return (
        f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("quantour.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters |= {
        "age": age_text,
        "label": axis_label,
        "commas": "{:,.0f}".format,
        "percent": "{:.1%}".format,
        "level": lambda share: f"{100 * share:g}%",
    }
    return templates
