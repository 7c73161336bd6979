"""Run the named suites, or all of them, and print one Markdown table each.

With --write, each table also replaces its section of docs/performance.md. A figure that falls short of what
its suite requires is listed on standard error.
"""

import argparse
import importlib
import os
import pkgutil
import re
import sys
from pathlib import Path

# One thread on each side, R included. This must precede the first import of NumPy.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"):
    os.environ[variable] = "1"

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"


def table_of(name):
    suite = importlib.import_module(f"benchmarks.suites.{name}")
    title, _, method = suite.__doc__.partition("\n")
    yield f"## {title.rstrip('.')}\n\n`python -m benchmarks {name}`. {method.strip()}\n"
    yield "| Work | quantour | Compared with | Result |\n|---|---|---|---|"
    for row in suite.run():
        if row.met is not None and not row.met:
            print(f"Short of {row.target}: {row.work}, {row.outcome or row.ours}", file=sys.stderr)
        cells = (str(cell).replace("|", "\\|") for cell in (row.work, row.ours, row.peer, row.outcome))
        yield f"| {' | '.join(cells)} |"


def write_section(name, section):
    pattern = rf"(?ms)^## [^\n]*\n\n`python -m benchmarks {name}`\..*?(?=^## |\Z)"
    text, found = re.subn(pattern, lambda _: section + "\n\n", PAGE.read_text())
    PAGE.write_text((text if found else f"{text}\n{section}").rstrip() + "\n")


def main():
    import pandas as pd

    from benchmarks import suites
    from benchmarks.harness import UnavailableError

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SUITE")
    parser.add_argument("--write", action="store_true")
    asked = parser.parse_args()
    pd.set_option("mode.max_threads", 1)
    for name in asked.names or [found.name for found in pkgutil.iter_modules(suites.__path__)]:
        lines = []
        try:
            for line in table_of(name):
                print(line, flush=True)
                lines.append(line)
        except UnavailableError as reason:
            print(f"\nSkipped: {reason}.")
        else:
            if asked.write:
                write_section(name, "\n".join(lines))
        print()


if __name__ == "__main__":
    main()
