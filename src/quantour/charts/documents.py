"""What every saved reference shares: versioned JSON with a checksum, holding only names and numbers."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.files import PathLike, replacing

CHART, CURVES = "quantour growth chart", "quantour lms curves"
VERSIONS = {CHART: 2, CURVES: 1}
MOST_BYTES = 500_000_000  # more than the largest chart that can be fitted
ANY = -1  # in a shape

Json = dict[str, Any]


class Document(NamedTuple):
    """A file whose checksum holds."""

    path: PathLike
    format: str
    version: int
    content: Any


class FaultError(ValueError):
    """Something wrong in a file, in words that can be shown."""


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def write_document(path: PathLike, format: str, content: Json) -> None:
    """Save atomically. Numbers keep every digit, so a reference scores the same when loaded."""
    document = {"format": format, "version": VERSIONS[format], "sha256": _checksum(content), "chart": content}
    with replacing(path) as scratch:
        scratch.write_text(
            json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n", encoding="utf-8"
        )


def read_document(path: PathLike) -> Document:
    """Load a file, refusing any that is damaged, foreign or of a newer format."""
    with Path(path).open("rb") as file:
        if (size := Path(path).stat().st_size) > MOST_BYTES:
            raise ValueError(f"{path} is not a chart file: those are at most {MOST_BYTES // 10**6} MB.")
        return parse_document(path, file.read(size or MOST_BYTES))


def parse_document(path: PathLike, raw: bytes) -> Document:
    """The document in the bytes of a file, which `path` only names."""
    try:
        document = json.loads(raw)
    except (ValueError, RecursionError):
        if raw and not raw.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"{", b"[")):
            raise ValueError(
                f"{path} is not a chart file. A table of L, M and S needs --measure, the column to score."
            ) from None
        raise _damaged(path, "it is not complete JSON") from None
    if not isinstance(document, dict) or (format := str(document.get("format"))) not in VERSIONS:
        raise ValueError(f"{path} is not a chart file. Give the file that `quantour chart --out` wrote.")
    if isinstance(version := document.get("version"), int) and version > VERSIONS[format]:
        raise ValueError(
            f"{path} has chart format {version}, but this quantour reads up to format {VERSIONS[format]}. "
            "Upgrade quantour to a newer version."
        )
    if (
        not isinstance(version, int)
        or version < 1
        or document.get("sha256") != _checksum(document.get("chart"))
    ):
        raise _damaged(path, "it was changed after it was saved")
    return Document(path, format, version, document.get("chart"))


@contextmanager
def decoding(path: PathLike) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file's content into one sentence."""
    try:
        yield
    except FaultError as fault:
        raise _damaged(path, str(fault)) from None
    except (ValueError, KeyError, TypeError, IndexError, ArithmeticError, AttributeError):
        raise _damaged(path, "a part is missing or malformed") from None


def _damaged(path: PathLike, cause: str) -> ValueError:
    return ValueError(
        f"{path} is damaged, or is not a chart file ({cause}). Restore a copy, or fit it again."
    )


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise FaultError(fault)


def of_type(kind: Any, value: Any) -> Any:
    require(isinstance(value, kind), "a value has the wrong type")
    return value


def names(values: Any) -> tuple[str, ...]:
    return tuple(of_type(str, name) for name in of_type(list, values))


def array(values: Any, *shape: int) -> Floats:
    """Finite numbers of this shape, which the kernels then trust."""
    found = np.array(values, dtype=np.float64)
    if values == [] and shape[0] <= 0:  # JSON forgets the shape of an empty table
        found = found.reshape(0, *shape[1:])
    fits = found.ndim == len(shape) and all(
        size in (ANY, actual) for size, actual in zip(shape, found.shape, strict=True)
    )
    require(fits, "a table has the wrong shape")
    require(np.abs(found).max(initial=0) < 1e150, "a number is out of range")
    return found


def number(value: Any) -> float:
    return float(array([value], 1)[0])
