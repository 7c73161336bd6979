"""The look that all plots share, and the safe way to label and save them."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from quantour.base.arrays import Floats
from quantour.base.checks import check_choice
from quantour.base.files import PathLike, replacing

# Okabe and Ito's colours stay apart in print and for colour-blind readers.
LINE = "#0072B2"
ACCENT = "#D55E00"
POINTS = "#8A8F98"
SERIES = (LINE, ACCENT, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")


def plain(text: object) -> str:
    """A user's text as a label that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def shades(count: int) -> Floats:
    """Colours for ordered things such as nested contours, from light to dark."""
    return matplotlib.colormaps["Blues"](np.linspace(0.5, 1.0, count + 1)[1:])


def new_panels(rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (4.4, 3.6)) -> np.ndarray:
    """A new figure's (rows, columns) grid of tidy axes, each `size` inches."""
    import matplotlib.pyplot as plt

    figsize = (size[0] * columns, size[1] * rows)
    _, panels = plt.subplots(rows, columns, figsize=figsize, layout="constrained", squeeze=False)
    for panel in panels.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return panels


def axes_or_new(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure."""
    return new_panels(size=(6.4, 4.8))[0, 0] if ax is None else ax


def check_picture_path(path: PathLike | None) -> None:
    """Refuse a picture format that cannot be written, before any work is done."""
    if path is not None:
        endings = [f".{kind}" for kind in FigureCanvasBase.get_supported_filetypes()]
        check_choice(Path(path).suffix.lower(), f"The ending of {path}", endings)


def save_picture(drawing: Axes | Figure, path: PathLike) -> None:
    """Write a figure atomically, in the format of the file's ending."""
    check_picture_path(path)
    figure = drawing.get_figure() if isinstance(drawing, Axes) else drawing
    assert isinstance(figure, Figure)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=160)
