"""Read a Parquet file, or a folder of them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quantour.base.extras import import_extra
from quantour.tables.frames import as_frame
from quantour.tables.names import match_name
from quantour.tables.request import Request, damage_reported

PARQUET = (".parquet", ".pq")


def _counted_index(schema: Any, n_rows: int) -> dict[str, range]:
    """A named index of evenly spaced numbers, which pandas saves as a note and not as a column."""
    notes = [
        note for note in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(note, dict)
    ]
    ranges = {
        note["name"]: range(note["start"], note["stop"], note["step"]) for note in notes if note["name"]
    }
    return {name: ids for name, ids in ranges.items() if len(ids) == n_rows and name not in schema.names}


def read_parquet(path: Path, request: Request) -> Iterator[pd.DataFrame]:
    """The table, whole or in chunks, touching only the columns that are kept."""
    arrow, datasets = (
        import_extra(name, "parquet", "Reading Parquet") for name in ("pyarrow", "pyarrow.dataset")
    )
    with damage_reported(path):
        table = datasets.dataset(path, format="parquet", partitioning="hive" if path.is_dir() else None)
        index = _counted_index(table.schema, table.count_rows())
    names = [*index, *(name for name in table.schema.names if not name.startswith("__index_level_"))]
    request = request.settled([[names]])
    wanted = list(dict.fromkeys(names[match_name(names, name)] for name in request.wanted))
    stored = [name for name in (names if request.keep_others else wanted) if name not in index]

    def frames() -> Iterator[pd.DataFrame]:
        done, rows = 0, request.chunk_rows
        with damage_reported(path):
            reading = {"batch_size": rows, "batch_readahead": 1, "fragment_readahead": 1} if rows else {}
            scanner = table.scanner(columns=stored, **reading)
            for part in scanner.to_batches() if rows else [scanner.to_table()]:
                frame = as_frame(arrow.table(part))
                for name in frame.select_dtypes("category"):  # a saved factor keeps its order of levels
                    frame[name] = part[name].to_pandas()
                for name, ids in index.items():
                    frame.insert(0, name, np.asarray(ids[done : done + len(part)]))
                done += len(part)
                yield frame

    return map(request.finish, frames())
