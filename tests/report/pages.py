"""Read a written report without a browser."""

import html
import json
import re

import numpy as np
import shapely

ROUNDING = 0.005  # the page keeps two decimals of values that span 100 or more
AWKWARD = {
    "measures": ["</script><b>a</b>", "$x$ &amp; %{y}", "{{ 7 * 7 }} <!--"],
    "age": '"t" <br>',
    "covariates": ["[red]"],
    "by": "=1+1",
}


class Report:
    def __init__(self, path):
        self.source = path.read_text("utf-8")
        self.markup, rest = self.source.split('<script type="application/json" id="figures">')
        self.figures = json.loads(rest.partition("</script>")[0])
        self.text = text_of(self.markup.partition("<body>")[2])

    def rows(self, section):
        """The text of each cell in a section's table bodies."""
        inside = self.markup.partition(f' id="{section}">')[2].partition("</section>")[0]
        rows = "".join(re.findall(r"<tbody>(.*?)</tbody>", inside, re.S)).split("<tr")[1:]
        return [[text_of(cell) for cell in re.split(r"<t[hd][^>]*>", row)[1:]] for row in rows]


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def polygon(outline):
    return shapely.Polygon(np.transpose(outline)) if len(outline[0]) > 2 else shapely.Polygon()
