"""One module per family; each has a `run` generator of `Result` rows."""
