"""Reading and writing tables

A million children in five columns, and `quantour peel` within a running process. pandas' reader does none of
the checks, and loses the zeros of an identifier such as 007.

The parts of `quantour screen` are the same command on one child, the `screen` call on the whole table,
and polars' plain read of the input and write of the output.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv

import quantour as qt
from benchmarks.harness import Result, best_time, cost, duration, our_time, process, speedup
from quantour.cli.commands.peel import command as peel
from quantour.tables import read_chunks, read_table, write_table
from tests.datasets import nepal
from tests.growth import simulated_children

MEASURES = ["age", "height", "weight"]


def relative(work, ours, peer_name, peer):
    return Result(work, duration(ours), f"{peer_name}, {duration(peer)}", f"{ours / peer:.1f}x the time")


def peak_memory(arguments, folder):
    """In MB. A small process starts the command, since a child's peak begins at its parent's size."""
    watch = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL); "
    watch += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", watch, sys.executable, *arguments]
    return int(subprocess.check_output(command, cwd=folder)) * 1024 / 1e6


def screen_command(folder):
    columns = ["sex", "age_months", "height_cm", "weight_kg"]
    tables = {
        "Nepal's children resampled": nepal()[columns].sample(10**6, replace=True, random_state=0),
        "all ages different": simulated_children(10**6, seed=1, whole_months=False)[columns].round(6),
    }
    for kind, children in tables.items():
        children = children.reset_index(drop=True).reset_index(names="id")
        write_table(children, folder / "all.csv")
        write_table(children[:1], folder / "one.csv")
        for name, reference in (("who", qt.standard("who")), ("nhanes", qt.charts.nhanes_chart())):
            one, whole = (
                ["-m", "quantour", "screen", name, f, "--out", "o.csv"] for f in ("one.csv", "all.csv")
            )
            parts = our_time(process(*one, folder=folder), 3)
            ours = best_time(process(*whole, folder=folder), 6)
            parts += our_time(partial(reference.screen, children))
            parts += best_time(partial(pl.read_csv, folder / "all.csv"))
            parts += best_time(partial(pl.read_csv(folder / "o.csv").write_csv, folder / "plain.csv"))
            yield cost(f"`quantour screen {name}`, CSV to CSV, {kind}", ours, "its parts", parts, 1.5)
            peak = peak_memory(whole, folder)
            yield Result("Its memory", f"{peak:.0f} MB", target="under 700 MB", met=peak < 700)


def libraries(children, path):
    """The measurements behind the choice of library."""
    plain = best_time(lambda: pd.read_csv(path))
    for name, library in (("polars", pl), ("pyarrow", pyarrow.csv)):
        read = our_time(lambda library=library: library.read_csv(path).to_pandas())
        yield relative(f"{name} reads CSV into pandas", read, "`pandas.read_csv`", plain)
    frame, table, out = pl.from_pandas(children), pyarrow.table(children), path.with_name("plain.csv")
    peer = best_time(lambda: pyarrow.csv.write_csv(table, out))
    yield relative("polars writes CSV", our_time(lambda: frame.write_csv(out)), "pyarrow", peer)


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

        yield from libraries(children, path)
        yield from screen_command(Path(folder))

        some = children[:20_000]
        peer = best_time(lambda: some.to_excel(book, index=False))
        yield relative("Write 20,000 rows as XLSX", our_time(lambda: write_table(some, book)), "pandas", peer)
        peer = best_time(lambda: pd.read_excel(book))
        yield speedup(
            "Read them", our_time(lambda: read_table(book, numeric=MEASURES)), "`pandas.read_excel`", peer
        )
