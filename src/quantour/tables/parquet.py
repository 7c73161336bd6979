"""Read a Parquet file, or a folder of them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pandas as pd

from quantour.base.extras import import_extra
from quantour.tables.frames import as_frame
from quantour.tables.names import match_name
from quantour.tables.request import Request, damage_reported

PARQUET = (".parquet", ".pq")

_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


class _Part(NamedTuple):
    """A file, and the columns that it implies without storing them."""

    path: Path
    stored: list[str]
    counters: dict[str, range]  # pandas saves a named index of evenly spaced numbers as a note
    keys: dict[str, str | None]  # from folders such as site=007, and as typed

    @classmethod
    def of(cls, path: Path, root: Path) -> "_Part":
        from pyarrow import parquet

        metadata = parquet.read_metadata(path)
        schema = metadata.schema.to_arrow_schema()
        stored = [name for name in schema.names if not name.startswith("__index_level_")]
        index = {
            note["name"]: ids
            for note in (schema.pandas_metadata or {}).get("index_columns", [])
            if isinstance(note, dict) and note["name"] and note["name"] not in stored
            if len(ids := range(note["start"], note["stop"], note["step"])) == metadata.num_rows
        }
        folders = [
            map(unquote, name.split("=", 1)) for name in path.relative_to(root).parts[:-1] if "=" in name
        ]
        keys = {name: None if key == _NO_KEY else key for name, key in folders if name not in stored}
        return cls(path, stored, index, keys)

    def tables(self, names: list[str], rows: int | None) -> Iterator[Any]:
        """Those of the columns that it has, as one Arrow table or in chunks."""
        import pyarrow as pa
        from pyarrow import parquet

        stored, done = [name for name in names if name in self.stored], 0
        with parquet.ParquetFile(self.path, pre_buffer=False) as file:
            for table in (
                map(pa.table, file.iter_batches(rows, columns=stored)) if rows else [file.read(stored)]
            ):
                size = len(table)
                for name, ids in self.counters.items():
                    table = table.add_column(0, name, pa.array(ids[done : done + size], pa.int64()))
                for name, key in self.keys.items():
                    table = table.append_column(name, pa.repeat(pa.scalar(key, pa.string()), size))
                done += size
                yield table


def read_parquet(path: Path, request: Request) -> Iterator[pd.DataFrame]:
    """The table, whole or in chunks, touching only the columns that are kept."""
    arrow = import_extra("pyarrow", "parquet", "Reading Parquet")
    from pyarrow import dataset

    with damage_reported(path):
        files = dataset.dataset(path, format="parquet").files if path.is_dir() else [path]
        parts = [_Part.of(Path(file), path) for file in files]
    if not parts:
        raise ValueError("it is a folder without Parquet files.")
    names = list(dict.fromkeys(name for part in parts for name in (*part.counters, *part.stored, *part.keys)))
    request = request.settled([[names]])
    wanted = list(dict.fromkeys(names[match_name(names, name)] for name in request.wanted))
    kept, rows = names if request.keep_others else wanted, request.chunk_rows

    def frames() -> Iterator[pd.DataFrame]:
        with damage_reported(path):
            tables = (table for part in parts for table in part.tables(kept, rows))
            for table in tables if rows else [arrow.concat_tables(tables, promote_options="permissive")]:
                yield as_frame(table).reindex(columns=kept)

    return map(request.finish, frames())
