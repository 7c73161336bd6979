"""The joint chart: directional quantiles of several measures by age."""
