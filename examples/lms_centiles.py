"""LMS centiles of girls' weight beside the quantile curves of a growth chart, on the bundled survey."""

import quantour as qt
from quantour.plots.style import save_picture

girls = qt.charts.example_children().query("sex == 'female'").dropna(subset="height_cm")
fit = qt.fit_lms(girls.age_years, girls.weight_kg, age_unit="years")
print(fit.summary())
print(fit.table([2, 5, 10, 15, 19]).round(3).to_string(index=False))

chart = qt.growth_chart(girls, measures=["height_cm", "weight_kg"], age="age_years")
curves = chart.centiles("weight_kg", range(2, 20), tau=[0.03, 0.25, 0.5, 0.75, 0.97])
ax = fit.plot(compare=curves, points=(girls.age_years, girls.weight_kg))
ax.set(title="US girls, NHANES 2017-2018", xlabel="Age (completed years)", ylabel="Weight (kg)")
ax.set_xticks(range(2, 20, 2))
save_picture(ax, "lms_centiles.png")
