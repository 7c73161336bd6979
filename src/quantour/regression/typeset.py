"""Set a table of coefficients as text, HTML, LaTeX or a frame. Names stay text in each."""

import html
import re
import textwrap
import unicodedata
import warnings
from typing import NamedTuple

import pandas as pd

from quantour.base.terminal import printable

_LATEX = {char: f"\\{char}" for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a line, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
}

# pdflatex knows accented Latin letters and punctuation, but these only as mathematics.
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau "
    "upsilon varphi chi psi omega A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P - Sigma T Upsilon Phi "
    "X Psi Omega"
)
_SIGNS = "≥geq ≤leq ⩾geq ⩽leq ≠neq ≈approx ≡equiv ∞infty √surd ∑Sigma ∆Delta ∂partial ∈in ∝propto ⊙odot ⋅cdot"
_MATHEMATICS = {
    chr(code): f"\\{name}" if len(name) > 1 else rf"\mathrm{{{name}}}"
    for code, name in zip([*range(0x3B1, 0x3CA), *range(0x391, 0x3AA)], _GREEK.split(), strict=True)
} | {sign[0]: f"\\{sign[1:]}" for sign in _SIGNS.split()}
_MATHEMATICS |= {"\N{MINUS SIGN}": "-", "\N{PRIME}": "'", "″": "''", "\N{TILDE OPERATOR}": r"\sim"}
_MATHEMATICS |= {
    char: mark + plain
    for mark, chars in (("^", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"), ("_", "₀₁₂₃₄₅₆₇₈₉₊₋"))
    for char, plain in zip(chars, "0123456789+-", strict=True)
}
_LATEX |= {char: f"${command}$" for char, command in _MATHEMATICS.items()}
_BEYOND_PDFLATEX = re.compile(r"[^\x00-\u017f\u0218-\u021b\u2010-\u2015\u2018\u2019\u201c\u201d†‡•…‰€™←→↑↓]")


class Cell(NamedTuple):
    """A number or a word that we wrote, and its stars."""

    text: str
    stars: int = 0


class Row(NamedTuple):
    """A label, which may be the user's text, and a cell for each column."""

    label: str
    cells: list[Cell]


class Layout(NamedTuple):
    """Everything that a table shows."""

    titles: list[list[tuple[str, int]]]  # lines of headings, each with the number of columns under it
    taus: list[float]
    body: list[Row]
    foot: list[Row]
    notes: list[str]
    star_levels: tuple[float, ...]


def _line(text: str) -> str:
    return re.sub(r"\s", " ", printable(text))


def _legend(layout: Layout, pattern: str = "{stars} p < {level:g}") -> list[str]:
    parts = [
        pattern.format(stars="*" * count, level=level) for count, level in enumerate(layout.star_levels, 1)
    ]
    return [", ".join(parts) + "."] if parts else []


def as_text(layout: Layout) -> str:
    """In columns of fixed width, with room for the stars."""

    def padded(cell: Cell) -> str:
        closed = cell.text.endswith((")", "]"))
        return cell.text + ("*" * cell.stars).ljust(max(len(layout.star_levels), 1) - closed)

    head = [["", *(padded(Cell(f"tau = {tau:g}")) for tau in layout.taus)]]
    body, foot = (
        [[_line(row.label), *map(padded, row.cells)] for row in rows] for rows in (layout.body, layout.foot)
    )
    widths = [
        max(map(len, column)) + 2 * (place > 0)
        for place, column in enumerate(zip(*head, *body, *foot, strict=True))
    ]
    for title in layout.titles:
        start = 1
        for name, span in title:
            widths[start] += max(len(_line(name)) + 2 - sum(widths[start : start + span]), 0)
            start += span
    rule, lines = "-" * sum(widths), []
    for title in layout.titles:
        start, line = 1, " " * widths[0]
        for name, span in title:
            line += "  " + _line(name).center(sum(widths[start : start + span]) - 2)
            start += span
        lines.append(line)
    for rows in filter(None, (head, body, foot)):
        for label, *cells in rows:
            lines.append(label.ljust(widths[0]) + "".join(map(str.rjust, cells, widths[1:])))
        lines.append(rule)
    notes = [textwrap.fill(_line(note), max(len(rule), 60)) for note in (*layout.notes, *_legend(layout))]
    return "\n".join(line.rstrip() for line in (rule, *lines, *notes))


def as_html(layout: Layout) -> str:
    """With three rules, and no style sheet."""

    def tag(name: str, content: str, style: str = "text-align:center", more: str = "") -> str:
        return f'<{name}{more} style="padding:0.1em 1.3em;{style}">{content}</{name}>'

    def cell(cell: Cell) -> str:
        # Stars take no width, so that numbers stay centred above their errors.
        stars = f'<sup style="display:inline-block;width:0;line-height:0">{"*" * cell.stars}</sup>' * (
            cell.stars > 0
        )
        return tag("td", cell.text.replace("-", "&minus;") + stars, "text-align:center;white-space:nowrap")

    def section(name: str, rows: list[str]) -> str:
        lines = "".join(f'<tr style="background:none">{row}</tr>\n' for row in rows)
        return f'<{name} style="border-bottom:1px solid">\n{lines}</{name}>\n'

    head = [
        "<td></td>" + "".join(tag("th", html.escape(name), more=f' colspan="{span}"') for name, span in title)
        for title in layout.titles
    ]
    head.append(
        "<td></td>" + "".join(tag("th", f"&tau; = {tau:g}", more=' scope="col"') for tau in layout.taus)
    )
    parts = [section("thead", head)]
    for rows in (layout.body, layout.foot):
        labels = (
            tag("th", html.escape(row.label), "text-align:left;font-weight:normal", ' scope="row"')
            for row in rows
        )
        parts.append(
            section(
                "tbody",
                [label + "".join(map(cell, row.cells)) for label, row in zip(labels, rows, strict=True)],
            )
        )
    notes = "<br>".join(map(html.escape, (*layout.notes, *_legend(layout))))
    wide = f' colspan="{len(layout.taus) + 1}"'
    parts.append(
        f"<tfoot><tr>{tag('td', notes, 'text-align:left;font-size:smaller;max-width:0', wide)}</tr></tfoot>\n"
    )
    # These classes stop notebooks from reading dollar signs in names as mathematics.
    style = 'class="tex2jax_ignore mathjax_ignore" style="border-collapse:collapse;border-top:1px solid"'
    return f"<table {style}>\n{''.join(parts)}</table>"


def as_page(layout: Layout) -> str:
    """A whole HTML file."""
    return f'<!doctype html>\n<meta charset="utf-8">\n<title>Quantile regression</title>\n{as_html(layout)}'


def _escaped(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in unicodedata.normalize("NFC", _line(text)))


def as_latex(layout: Layout) -> str:
    """A tabular with the rules of booktabs, and its notes below."""

    def cell(cell: Cell) -> str:
        return cell.text.replace("-", "$-$") + (rf"\rlap{{$^{{{'*' * cell.stars}}}$}}" if cell.stars else "")

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    lines = [rf"\begin{{tabular}}{{l*{{{len(layout.taus)}}}{{c@{{\hspace{{1.6em}}}}}}}}", r"\toprule"]
    for title in layout.titles:
        lines.append(
            line(
                [
                    "",
                    *(
                        rf"\multicolumn{{{span}}}{{c@{{\hspace{{1.6em}}}}}}{{{_escaped(name)}}}"
                        for name, span in title
                    ),
                ]
            )
        )
    start, rules = 2, []
    for _, span in layout.titles[-1]:
        rules.append(rf"\cmidrule(r){{{start}-{start + span - 1}}}")
        start += span
    lines += [" ".join(rules), line(["", *(rf"$\tau = {tau:g}$" for tau in layout.taus)])]
    for rows in filter(None, (layout.body, layout.foot)):
        lines += [r"\midrule", *(line([_escaped(row.label), *map(cell, row.cells)]) for row in rows)]
    notes = [*map(_escaped, layout.notes), *_legend(layout, "$^{{{stars}}}p < {level:g}$")]
    if strange := dict.fromkeys(_BEYOND_PDFLATEX.findall("".join(lines + notes))):
        warnings.warn(
            f"pdflatex may not know {' '.join(list(strange)[:10])}. Use xelatex or lualatex with a font that "
            "has them, or other labels.",
            stacklevel=3,
        )
    return "\n".join(
        [*lines, r"\bottomrule", r"\end{tabular}", "", r"\smallskip{\footnotesize", *notes, r"\par}"]
    )


def as_frame(layout: Layout) -> pd.DataFrame:
    """Under one line of headings."""
    titles = ([name for name, span in title for _ in range(span)] for title in layout.titles)
    columns = [
        ", ".join(parts) for parts in zip(*titles, (f"tau = {tau:g}" for tau in layout.taus), strict=True)
    ]
    rows = [
        [row.label, *(cell.text + "*" * cell.stars for cell in row.cells)]
        for row in (*layout.body, *layout.foot)
    ]
    rows += [[note, *[""] * len(columns)] for note in (*layout.notes, *_legend(layout))]
    return pd.DataFrame(rows, columns=["term", *columns])
