"""One offline HTML page about a chart or a screening."""
