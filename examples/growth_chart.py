"""Single centiles and joint envelopes by age, after Figures 5.2 and 5.4 of Kong (2009).

The data are the girls of the bundled NHANES 2017-2018 survey.
"""

import quantour as qt

girls = qt.charts.example_children().query("sex == 'female'")
chart = qt.growth_chart(girls, measures=["height_cm", "weight_kg"], age="age_years")
print(chart.summary())
chart.plot(data=girls, ages=[2, 5, 9, 16]).savefig("growth_chart.png", dpi=100)
