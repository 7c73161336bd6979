"""Nutrition surveys: prevalence under a complex design, and the quality of the data."""
