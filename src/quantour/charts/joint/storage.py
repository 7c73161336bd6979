"""The chart file: versioned JSON that holds only names and numbers. `schema.py` has its layout."""

import hashlib
import json
from pathlib import Path
from typing import Any

from quantour.base.files import PathLike, replacing
from quantour.charts.joint.group import GroupFit
from quantour.charts.joint.migration import from_format_1
from quantour.charts.joint.schema import Contents, FaultError, decode, encode
from quantour.charts.joint.spec import ChartSpec

FORMAT, VERSION = "quantour growth chart", 2
MOST_BYTES = 500_000_000  # more than the largest chart that can be fitted


def _checksum(chart: Any) -> str:
    return hashlib.sha256(json.dumps(chart, sort_keys=True).encode()).hexdigest()


def write_chart(path: PathLike, spec: ChartSpec, fits: dict[str | None, GroupFit], left_out: int) -> None:
    """Save a chart atomically. Numbers keep every digit, so it scores the same when loaded."""
    chart = encode(spec, fits, left_out)
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(chart), "chart": chart}
    with replacing(path) as scratch:
        scratch.write_text(
            json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n", encoding="utf-8"
        )


def read_chart(path: PathLike) -> Contents:
    """Load a chart file, refusing any that is damaged, foreign or from a newer format."""
    with Path(path).open("rb") as file:
        raw = file.read(min(Path(path).stat().st_size or MOST_BYTES, MOST_BYTES) + 1)
    if len(raw) > MOST_BYTES:
        raise ValueError(f"{path} is not a chart file: those are at most {MOST_BYTES // 10**6} MB.")
    try:
        document = json.loads(raw)
    except (ValueError, RecursionError):
        if raw and not raw.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"{", b"[")):
            raise ValueError(
                f"{path} is not a chart file. A table of L, M and S needs --measure, the column to score."
            ) from None
        raise _damaged(path, "it is not complete JSON") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a chart file. Give the file that `quantour chart --out` wrote.")
    if isinstance(document.get("version"), int) and document["version"] > VERSION:
        raise ValueError(
            f"{path} has chart format {document['version']}, but this quantour reads up to format {VERSION}. "
            "Upgrade quantour to a newer version."
        )
    if document.get("version") not in (1, VERSION) or document.get("sha256") != _checksum(
        document.get("chart")
    ):
        raise _damaged(path, "it was changed after it was saved")
    return contents(document.get("chart"), document["version"], path)


def contents(chart: Any, version: int, path: PathLike) -> Contents:
    """The checked parts of a chart, from the JSON that `path` held."""
    try:
        return decode(from_format_1(chart) if version == 1 else chart)
    except FaultError as fault:
        raise _damaged(path, str(fault)) from None
    except (ValueError, KeyError, TypeError, IndexError, ArithmeticError):
        raise _damaged(path, "a part is missing or malformed") from None


def _damaged(path: PathLike, cause: str) -> ValueError:
    return ValueError(
        f"{path} is damaged, or is not a chart file ({cause}). Restore a copy, or fit it again."
    )
