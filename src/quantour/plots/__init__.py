"""Drawing with matplotlib, one module per family. Results reach these through their `plot` methods."""
