"""The chart file: versioned JSON that holds only names and numbers."""

import hashlib
import json
import types
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.files import PathLike, replacing
from quantour.charts.joint.calibration import WORM_LEVELS
from quantour.charts.joint.curves import Curves
from quantour.charts.joint.group import GroupFit
from quantour.charts.joint.spec import MOST_MEASURES, ChartSpec
from quantour.charts.screening.vocabulary import AGE_UNITS

FORMAT, VERSION = "quantour growth chart", 1
MOST_BYTES = 100_000_000
Contents = tuple[ChartSpec, dict[str | None, GroupFit], int]


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _checksum(chart: Any) -> str:
    return hashlib.sha256(json.dumps(chart, sort_keys=True).encode()).hexdigest()


def write_chart(
    path: PathLike, spec: ChartSpec, references: dict[str | None, GroupFit], left_out: int
) -> None:
    """Save a chart atomically. Numbers keep every digit, so it scores the same when loaded."""
    groups = [{"name": name, **_plain(reference)} for name, reference in references.items()]
    chart = {"spec": _plain(spec), "left_out": left_out, "groups": groups}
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
    if document.get("version") != VERSION or document.get("sha256") != _checksum(document.get("chart")):
        raise _damaged(path, "it was changed after it was saved")
    return contents(document.get("chart"), path)


def contents(chart: Any, path: PathLike) -> Contents:
    """The checked parts of a chart, from the JSON that `path` held."""
    try:
        return _checked_parts(chart)
    except _FaultError as fault:
        raise _damaged(path, str(fault)) from None
    except (ValueError, KeyError, TypeError, IndexError, OverflowError):
        raise _damaged(path, "a part is missing or malformed") from None


def _damaged(path: PathLike, cause: str) -> ValueError:
    return ValueError(
        f"{path} is damaged, or is not a chart file ({cause}). Restore a copy, or fit it again."
    )


class _FaultError(ValueError):
    """Something wrong in a file, in words that can be shown."""


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise _FaultError(fault)


def _built(kind: Any, stored: Any) -> Any:
    """A value of the annotated `kind`; the classes' own fields are the file's whole vocabulary."""
    if kind == Floats:
        array = np.array(stored, dtype=np.float64)
        _require(array.ndim and np.abs(array).max(initial=0) < 1e150, "a number is out of range")
        return array
    if isinstance(kind, types.UnionType):
        return None if stored is None else _built(get_args(kind)[0], stored)
    if get_origin(kind) is tuple:
        return tuple(_built(get_args(kind)[0], item) for item in _built(list, stored))
    if isinstance(kind, type) and is_dataclass(kind):
        parts = {name: _built(part, stored[name]) for name, part in get_type_hints(kind).items()}
        # JSON forgets the shape of an empty table.
        for name, columns in (("gaps", 2), ("covariates", 4)):
            if isinstance(parts.get(name), np.ndarray):
                parts[name] = parts[name].reshape(-1, columns)
        return kind(**parts)
    _require(isinstance(stored, kind), "a value has the wrong type")
    return stored


def _checked_parts(chart: dict[str, Any]) -> Contents:
    spec = _built(ChartSpec, chart["spec"])
    dimension = len(spec.measures)
    _require(2 <= len(set(spec.measures)) == dimension <= MOST_MEASURES, "its measures are wrong")
    _require(spec.age_unit in (None, *AGE_UNITS) and 0 <= spec.age_step < 1e3, "its unit of age is unknown")
    references = {_built(str | None, group["name"]): _built(GroupFit, group) for group in chart["groups"]}
    named = None not in references if spec.by is not None else list(references) == [None]
    _require(references and named, "its groups are wrong")
    for reference in references.values():
        _check_curves(reference.curves, dimension, len(spec.covariates))
        if reference.weight_for_height is not None:
            _require(spec.height_and_weight, "its measures are wrong")
            _check_curves(reference.weight_for_height, 1, 0)
        tails, scores, bands = reference.calibration.tails, reference.calibration.scores, reference.bands
        rising = np.all(np.diff([0, *tails, 1]) > 0) and np.all(np.diff(scores) >= 0)
        _require(rising and len(tails) > 1 and scores.shape == tails.shape, "its calibration is out of order")
        shapes = [(2,), (), (), (), (dimension, len(WORM_LEVELS)), (dimension, 2)]
        expected = [(len(bands.rows), *shape) for shape in shapes]
        _require([part.shape for part in vars(bands).values()] == expected, "its diagnostics do not fit")
        _require(reference.children_by_age.shape == (10,), "its diagnostics do not fit")
    return spec, references, _built(int, chart["left_out"])


def _check_curves(curves: Curves, dimension: int, covariates: int) -> None:
    """The kernels trust these shapes and orders."""
    terms = curves.terms
    ages = np.concatenate([terms.span[:1], terms.knots, terms.span[1:]])
    _require(terms.span.shape == terms.steady.shape == (2,), "its ages are out of order")
    _require(
        np.all(np.diff(ages) > 0) and ages[0] <= terms.steady[0] <= terms.steady[1] <= ages[-1],
        "its ages are out of order",
    )
    _require(
        len(terms.covariates) == covariates and np.all(terms.covariates[:, 1] > 0), "its covariates are wrong"
    )
    _require(curves.centre.shape == (terms.width, dimension), "its curves do not fit its knots")
    lower_triangle = curves.factor.shape == (dimension, dimension) and not np.triu(curves.factor, 1).any()
    _require(lower_triangle and curves.factor.diagonal().min() > 1e-100, "its whitening is singular")
    for ladders in (curves.joint, curves.single):
        scores, normals = ladders.scores, ladders.normals
        ordered = scores.ndim == 1 and np.all(np.diff(scores) > 1e-3) and 0 in scores[2:]
        _require(ordered, "its levels are out of order")
        _require(normals.shape[1:] == (dimension,) and len(normals) >= dimension, "its directions are wrong")
        _require(np.allclose(np.linalg.norm(normals, axis=1), 1), "its directions are wrong")
        _require(
            ladders.coef.shape == (terms.width, len(scores), len(normals)), "its curves do not fit its knots"
        )
    mirrored = np.concatenate([curves.joint.scores, -curves.joint.scores[-2::-1]])
    _require(np.array_equal(curves.single.scores, mirrored), "its levels are out of order")
