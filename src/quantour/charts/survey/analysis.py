"""A screened survey, and the tables that can be asked of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from quantour.base.arrays import Floats
from quantour.base.files import PathLike
from quantour.charts.screening.driver import Screener, Screening
from quantour.charts.survey.conditions import conditions, plausible_scores
from quantour.charts.survey.design import Design, Estimates
from quantour.charts.survey.groups import AGE_GROUP, Groups, groups_by
from quantour.charts.survey.quality import last_digits, quality_table
from quantour.tables import as_frame
from quantour.tables.writer import write_sheets

By = str | Sequence[str] | None


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """A nutrition survey screened against a standard, from `Standard.survey`.

    In its methods, `by` is "age_group", "sex", any column, or a list of these to cross.
    """

    _standard: str
    _frame: pd.DataFrame
    _screener: Screener
    _screening: Screening
    _design: Design
    _described: str

    def prevalence(self, by: By = None) -> pd.DataFrame:
        """A row per group and ``condition``: ``n``, ``percent``, ``std_error``, ``lower``, ``upper``."""
        groups = self._groups(by)
        parts = {}
        for name, has in conditions(self._standard, self._screening.main).items():
            found = self._design.means(has, groups.codes, len(groups.labels))
            parts[name] = self._figures(found, "percent", 100, self._design.limits(found, share=True))
        return _long_table(groups, "condition", parts)

    def z_scores(self, by: By = None) -> pd.DataFrame:
        """A row per group and ``indicator``: the ``mean`` z-score, its error and limits, and the ``sd``."""
        groups, parts = self._groups(by), {}
        for name, z in plausible_scores(self._screening.main).items():
            found = self._design.means(z, groups.codes, len(groups.labels))
            squares = self._design.means(
                (z - found.mean.take(groups.codes)) ** 2, groups.codes, len(groups.labels)
            ).mean
            spread = np.sqrt(squares * found.n / np.where(found.n > 1, found.n - 1, np.nan))
            parts[name] = self._figures(found, "mean", 1, self._design.limits(found, share=False)) | {
                "sd": spread
            }
        return _long_table(groups, "indicator", parts)

    def quality(self, by: By = None) -> pd.DataFrame:
        """Completeness, implausible shares, digit preference, age heaping, sex ratio and the spread of z."""
        answer, groups = self._screening.main, self._groups(by)
        table = quality_table(answer, last_digits(self._frame, answer, self._screener.source.missing), groups)
        return (
            table.drop(columns=groups.labels.columns)
            .assign(group=groups.names())
            .set_index("group")
            .reset_index()
        )

    @property
    def notes(self) -> list[str]:
        """The design that was assumed, and how the table was read."""
        return [self._described, *self._screening.main.status.notes, *self._screening.doubts()]

    def tables(self, by: Sequence[By] = (), team: str | None = None) -> dict[str, pd.DataFrame]:
        """Every table: overall, by age group, by sex and by each of `by`; and the quality of each `team`."""
        extra = [by] if isinstance(by, str) else by

        def stacked(method: Any, breakdowns: Sequence[By]) -> pd.DataFrame:
            parts = []
            for names in breakdowns:
                table, keys = method(names), [names] if isinstance(names, str) else list(names or [])
                table = table.drop(columns=self._groups(names).labels.columns, errors="ignore")
                table.insert(0, "by", " and ".join(keys).replace(AGE_GROUP, "age group") or "all")
                parts.append(table)
            return pd.concat(parts, ignore_index=True)

        breakdowns = [None, AGE_GROUP, "sex", *(names for names in extra if names not in (AGE_GROUP, "sex"))]
        return {
            "Prevalence": stacked(self.prevalence, breakdowns),
            "Mean z": stacked(self.z_scores, breakdowns),
            "Data quality": stacked(self.quality, [None, *filter(None, [team])]),
            "Notes": pd.DataFrame({"note": [*self.notes, *self._screening.main.reference.notes[:1]]}),
        }

    def save(self, path: PathLike, *, by: Sequence[By] = (), team: str | None = None) -> None:
        """Write `tables` as the sheets of an XLSX workbook."""
        write_sheets({name: table.round(4) for name, table in self.tables(by, team).items()}, path)

    def report(
        self, path: PathLike, *, by: Sequence[By] = (), team: str | None = None, title: str | None = None
    ) -> None:
        """Write `tables` as one offline HTML page, which lists no child."""
        from quantour.report.survey import write_survey

        write_survey(path, self.tables(by, team), self._screening, title)

    def summary(self) -> str:
        """The overall prevalences, any concerns about the data, and the notes."""
        lines = [f"{len(self._frame):,} children against {self._screener.reference.title}, with 95% limits"]
        for row in self.prevalence().itertuples():
            lines.append(
                f"  {row.condition:<21}{row.percent:5.1f}%  "
                f"({row.lower:.1f} to {row.upper:.1f}), n = {row.n:,}"
            )
        concerns = self.quality()["concerns"][0]
        return "\n".join([*lines, f"Data quality: {concerns or 'no concerns'}.", *self.notes])

    def __repr__(self) -> str:
        return self.summary()

    def _groups(self, by: By) -> Groups:
        return groups_by(self._frame, self._screening.main.visits, by)

    @staticmethod
    def _figures(found: Estimates, name: str, scale: float, limits: Floats) -> dict[str, Any]:
        lower, upper = scale * limits
        return {
            "n": found.n,
            name: scale * found.mean,
            "std_error": scale * found.std_error,
            "lower": lower,
            "upper": upper,
        }


def _long_table(groups: Groups, kind: str, parts: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """Group by group, the rows that count anyone."""
    if not parts:
        raise ValueError("No child could be scored on height or weight; screen the table to see why.")
    place = np.repeat(np.arange(len(groups.labels)), len(parts))
    figures = {
        name: np.column_stack([part[name] for part in parts.values()]).ravel()
        for name in next(iter(parts.values()))
    }
    keys = {name: column.to_numpy()[place] for name, column in groups.labels.items() if name not in figures}
    keys |= {"group": np.array(groups.names())[place], kind: np.tile(list(parts), len(groups.labels))}
    return pd.DataFrame({name: column[figures["n"] > 0] for name, column in (keys | figures).items()})


def survey(
    standard: str,
    screener: Screener,
    data: Any,
    sample_weight: str | None,
    strata: str | None,
    cluster: str | None,
) -> Survey:
    """Screen a table, and read its design."""
    frame = as_frame(data)
    screening = screener.run(frame)
    design = Design.of(frame, sample_weight, strata, cluster, screening.main.scores.scored)
    described = (
        f"Estimates are weighted by {sample_weight}. " if sample_weight else "Estimates are unweighted. "
    )
    if cluster:
        described += f"Errors allow for {len(design.stratum):,} clusters ({cluster})"
        described += f" in {design.stratum.max() + 1:,} strata ({strata})." if strata else "."
    else:
        described += (
            "Errors assume that children were sampled one by one, and are too small if they were in clusters."
        )
    return Survey(standard, frame, screener, screening, design, described)
