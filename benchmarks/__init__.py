"""Speed and statistical benchmarks. Run `python -m benchmarks [NAME ...]` on a quiet machine."""
