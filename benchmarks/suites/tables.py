"""Reading and writing tables

A million children in five columns, and `quantour peel` within a running process. pandas' reader does none of
the checks, and loses the zeros of an identifier such as 007.
"""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Result, best_time, duration, our_time, speedup
from quantour.cli.commands.peel import command as peel
from quantour.tables import read_chunks, read_table, write_table

MEASURES = ["age", "height", "weight"]


def relative(work, ours, peer_name, peer):
    return Result(work, duration(ours), f"{peer_name}, {duration(peer)}", f"{ours / peer:.1f}x the time")


def run():
    rng, n = np.random.default_rng(0), 1_000_000
    children = pd.DataFrame(
        {"id": np.arange(n), "sex": rng.choice(["male", "female"], n), "age": rng.integers(0, 60, n)}
    )
    children = children.assign(height=rng.normal(90, 10, n).round(1), weight=rng.normal(12, 2, n).round(2))
    with tempfile.TemporaryDirectory() as folder:
        path, european, book = (Path(folder, name) for name in ("a.csv", "b.csv", "c.xlsx"))
        peer = best_time(lambda: children.to_csv(path, index=False))
        yield speedup("Write CSV", our_time(lambda: write_table(children, path)), "pandas", peer)
        european.write_text(path.read_text().replace(",", ";").replace(".", ","))
        plain = best_time(lambda: pd.read_csv(path))

        def command():
            with contextlib.redirect_stdout(io.StringIO()):
                peel(path, ["height", "weight"])

        for work, read in {
            "Read CSV, other columns as typed": lambda: read_table(path, numeric=MEASURES),
            "Read CSV with semicolons and decimal commas": lambda: read_table(european, numeric=MEASURES),
            "Read CSV, inferring the numbers": lambda: read_table(path, numeric=None),
            "Read CSV in chunks": lambda: list(read_chunks(path, MEASURES)),
            "`quantour peel`": command,
        }.items():
            yield relative(work, our_time(read), "`pandas.read_csv`", plain)

        some = children[:20_000]
        peer = best_time(lambda: some.to_excel(book, index=False))
        yield relative("Write 20,000 rows as XLSX", our_time(lambda: write_table(some, book)), "pandas", peer)
        peer = best_time(lambda: pd.read_excel(book))
        yield speedup(
            "Read them", our_time(lambda: read_table(book, numeric=MEASURES)), "`pandas.read_excel`", peer
        )
