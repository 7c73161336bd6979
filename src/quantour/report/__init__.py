"""One offline HTML page about a chart or a screening; `GrowthChart.report` writes it."""
