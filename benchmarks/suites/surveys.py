"""Surveys and repeated visits.

Prevalence has weights, strata and clusters, and its time includes the screening. The children are WHO's test
survey, drawn again to make 10,000. The million visits are five each of 200,000 simulated children, with ages
in days. Their baseline is the same call on the same table without `subject`. The chart also gives
`change_centile`, and its plain screening includes WHO's findings.
"""

from functools import partial

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks.harness import cost, load, our_time
from tests.growth import COLUMNS, lognormal_child

DESIGN = {"sample_weight": "survey_weight", "strata": "stratum", "cluster": "cluster"}


def simulated_visits(children, seed, each=5):
    """Children who keep near their centiles over visits two to six months apart."""
    rng = np.random.default_rng(seed)
    days = (rng.integers(0, 900, (children, 1)) + rng.integers(60, 180, (children, each)).cumsum(1)).ravel()
    scores = 0.96 * rng.normal(size=(2, children, 1)) + 0.28 * rng.normal(size=(2, children, each))
    height, weight = lognormal_child(days / 30.4375, *scores.reshape(2, -1))
    return pd.DataFrame(
        {
            "id": np.arange(children).repeat(each),
            "sex": rng.choice(["female", "male"], children).repeat(each),
            "age_days": days,
            "height_cm": height.round(1),
            "weight_kg": weight.round(2),
        }
    )


def prevalence(who):
    survey = load("standards/who2006_answers.csv").loc[:, :"survey_weight"]
    children = survey.sample(10_000, replace=True, random_state=0, ignore_index=True)
    usual = children[["sex", "age_days", *COLUMNS["measures"], *DESIGN.values()]]
    for measures, rows in [("height and weight", usual), ("every measure", children)]:
        plain = our_time(partial(who.screen, rows))
        for groups, by in [("overall", None), ("by age group and sex", ["age_group", "sex"])]:
            ours = our_time(partial(who.prevalence, rows, by=by, **DESIGN))
            yield cost(f"Prevalence in 10,000 children, {measures}, {groups}", ours, "`screen`", plain, 10)


def follow_up(who):
    chart = qt.growth_chart(
        simulated_visits(2000, 0), measures=COLUMNS["measures"], age="age_days", by="sex", subject="id"
    )
    ordered = simulated_visits(200_000, 1)
    shuffled = ordered.assign(id=ordered.id.map("C{:06d}".format)).sample(
        frac=1, random_state=0, ignore_index=True
    )
    for name, reference in [("WHO", who), ("a chart", chart)]:
        for layout, rows in [("numbered and in order", ordered), ("with text ids, shuffled", shuffled)]:
            plain, ours = (our_time(partial(reference.screen, rows, subject=by), 3) for by in (None, "id"))
            yield cost(f"A million visits on {name}, {layout}", ours, "plain screening", plain, 3)


def run():
    who = qt.standard("who")
    yield from prevalence(who)
    yield from follow_up(who)
