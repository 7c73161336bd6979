"""Accuracy of growth charts.

Default charts are fitted eight times each to 500, 2,000 and 8,000 children from two known populations, and
each figure is the mean over the three sizes. The plain population is close to LMS. The mixed one has early
and late maturers and an obese subgroup. A child is missed if it is outside the population's true 95% envelope
and is not flagged. The tail error is the root-mean-square error, in z, of the 3rd and 97th centiles of
height, weight and BMI, and its ratio to that of `fit_lms` is taken at each size before averaging. `python -m
benchmarks.chart_accuracy` prints the figures for each size.
"""

from benchmarks import chart_accuracy
from benchmarks.harness import Result, share

# The most that is allowed, and the aim.
MISSED = {"plain": (0.20, 0.15), "mixed": (0.27, 0.20)}
TAILS_OVER_LMS = {"plain": (1.12, 1.0), "mixed": (1.05, 0.85)}


def run():
    for kind, sizes in chart_accuracy.report().groupby("population", sort=False):
        name, missed, (most, aim) = f"{kind.capitalize()} population", sizes.missed.mean(), MISSED[kind]
        yield Result(
            f"{name}: missed",
            f"{missed:.1%}",
            outcome="by size, " + ", ".join(f"{value:.1%}" for value in sizes.missed),
            target=f"at most {most:.0%} (aim {aim:.0%})",
            met=missed <= most,
        )
        ratio, (most, aim) = (sizes.tails / sizes.lms).mean(), TAILS_OVER_LMS[kind]
        yield Result(
            f"{name}: tail error",
            f"{sizes.tails.mean():.3f}",
            f"`fit_lms`, {sizes.lms.mean():.3f}",
            f"{ratio:.3f}x the error",
            f"at most {most:g}x (aim {aim:g}x)",
            ratio <= most,
        )
        yield share(f"{name}: flagged, at each size", sizes.flagged, 0.04, 0.055)
