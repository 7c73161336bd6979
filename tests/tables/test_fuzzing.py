"""Seeded fuzzing: a clear error or a right result, never a crash."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest

from quantour.tables import dates, labels, numbers, read_chunks, read_table, write_table

PIECES = [*'",;\t|\n\r .-+e0\0é', "NA", "1,234", "1e999", "9" * 30, "True", "Total", "03/04/2020", "\ufeff"]
TABLE = pd.DataFrame({"id": ["007", "b", "c"], "x": [1.5, 2, None], "y": [3, 4, 5], "day": "2020-03-04"})


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(content) + 1)
        piece = rng.choice([rng.choice(PIECES).encode(), rng.randbytes(1), b""])
        content[start : start + rng.choice([0, 1, len(piece), len(piece), 20])] = piece
    return bytes(content)


@pytest.mark.filterwarnings("ignore:The closing row")
@pytest.mark.parametrize(
    ("ending", "rounds"), [(".csv", 250), (".csv.gz", 30), (".xlsx", 60), (".parquet", 60)]
)
def test_a_damaged_file_is_read_or_refused(tmp_path, ending, rounds):
    path, rng = tmp_path / f"t{ending}", random.Random(0)
    write_table(TABLE, path)
    clean, refused = path.read_bytes(), 0
    for _ in range(rounds):
        path.write_bytes(damaged(clean, rng))
        try:
            frame = read_table(path, columns=["id", "day"], numeric=rng.choice([["x", "y"], None]))
            assert not np.isinf(numbers(frame, "x")[0]).any()
            assert len(labels(frame, "id")[0]) == len(dates(frame, "day")[0]) == len(frame) > 0
            assert sum(map(len, read_chunks(path, ["x"], rows=2))) > 0
        except ValueError as error:
            assert str(error).startswith(("Cannot read", "There is no column", "In column", "Column")), error
            refused += 1
    assert refused > 0


@pytest.mark.parametrize("seed", range(60))
def test_a_well_formed_file_in_any_dialect_is_read_exactly(tmp_path, seed):
    rng = random.Random(seed)
    separator, decimal = rng.choice(",;\t|"), rng.choice(".,")
    values = [round(rng.uniform(-5000, 5000), 2) for _ in range(rng.randint(1, 9))]
    texts = ["a" + "".join(rng.choices('ab,;"|\t\n é=', k=rng.randint(0, 6))) + "z" for _ in values]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer.writerows([*[["A title"], []][: rng.randint(0, 2)], ["note", "x"]])
    writer.writerows(zip(texts, [str(value).replace(".", decimal) for value in values], strict=True))
    (tmp_path / "t.csv").write_bytes(text.getvalue().encode(rng.choice(["utf-8", "utf-16", "cp1252"])))
    frame = read_table(tmp_path / "t.csv", numeric=["x"])
    assert frame.to_dict("list") == {"note": texts, "x": values}
