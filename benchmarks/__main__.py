"""Run the named suites, or all of them, and print one Markdown table each."""

import importlib
import os
import pkgutil
import sys

# One thread on each side, R included. This must precede the first import of NumPy.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"):
    os.environ[variable] = "1"


def main():
    import pandas as pd

    from benchmarks import suites
    from benchmarks.harness import UnavailableError

    pd.set_option("mode.max_threads", 1)
    for name in sys.argv[1:] or [found.name for found in pkgutil.iter_modules(suites.__path__)]:
        suite = importlib.import_module(f"benchmarks.suites.{name}")
        title, _, method = suite.__doc__.partition("\n")
        print(f"\n## {title.rstrip('.')}\n\n`python -m benchmarks {name}`. {method.strip()}\n")
        print("| Work | quantour | Compared with | Result | Target |\n|---|---|---|---|---|")
        try:
            for row in suite.run():
                target = row.target + (", **missed**" if row.met is not None and not row.met else "")
                print(f"| {row.work} | {row.ours} | {row.peer} | {row.outcome} | {target} |", flush=True)
        except UnavailableError as reason:
            print(f"\nSkipped: {reason}.")


if __name__ == "__main__":
    main()
