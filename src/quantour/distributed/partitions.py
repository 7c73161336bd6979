"""Passes over a Dask frame or array: a step on each partition, and a tree that merges the answers."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.checks import as_points
from quantour.base.extras import import_extra
from quantour.base.threads import use_threads
from quantour.peeling.sequential import merged
from quantour.tables import complete_rows, find_column

MERGED_AT_ONCE = 8

Merge = Callable[[Sequence[Any]], Any]


def import_dask(module: str = "dask") -> ModuleType:
    return import_extra(module, "distributed", "qt.distributed")


def _on_one_thread(work: Callable[..., Any], *arguments: Any) -> Any:
    with use_threads(1):  # Dask already keeps every core busy
        return work(*arguments)


def task(work: Callable[..., Any], *arguments: Any) -> Any:
    """`work(*arguments)` as a delayed call."""
    name = getattr(work, "__name__", "step").strip("_")
    return import_dask().delayed(_on_one_thread, name=name, pure=False)(work, *arguments)


def merge_tree(answers: Sequence[Any], merge: Merge) -> Any:
    """Delayed answers merged a few at a time, on the workers."""
    return merged(answers, lambda some: task(merge, list(some)), MERGED_AT_ONCE)


def _frame_rows(frame: Any, columns: list[str]) -> Floats:
    return complete_rows(frame, columns)[0]


def _array_rows(block: Any, partition: int) -> Floats:
    return as_points(block, f"Partition {partition} of data") if len(block) else np.empty(block.shape)


@dataclass(frozen=True)
class Partitions:
    """The finite rows of each partition, delayed, and the partitions' lengths with incomplete rows too."""

    blocks: list[Any]
    lengths: list[Any]
    dimension: int

    @classmethod
    def of(cls, data: Any, columns: Sequence[str] | None) -> "Partitions":
        if isinstance(data, import_dask("dask.dataframe").DataFrame):
            chosen = data.columns if columns is None else [columns] if isinstance(columns, str) else columns
            names = [find_column(data, name) for name in chosen]
            parts = data[list(dict.fromkeys(names))].to_delayed()
            blocks, dimension = [task(_frame_rows, part, names) for part in parts], len(names)
        elif isinstance(data, import_dask("dask.array").Array) and data.ndim == 2 and columns is None:
            parts = list((data if data.numblocks[1] == 1 else data.rechunk({1: -1})).to_delayed().ravel())
            blocks, dimension = [task(_array_rows, part, k) for k, part in enumerate(parts)], data.shape[1]
        else:
            raise ValueError(
                "data must be a Dask frame, or a Dask array of shape (n, d) without `columns`; "
                f"got {type(data).__name__} of shape {getattr(data, 'shape', None)}."
            )
        return cls(blocks, [task(len, part) for part in parts], dimension)

    def _answer(self, step: Callable[..., Any], merge: Merge, arguments: Sequence[Any]) -> Any:
        shared = [import_dask().delayed(argument, traverse=False) for argument in arguments]
        return merge_tree([task(step, block, *shared) for block in self.blocks], merge)

    def run(self, step: Callable[..., Any], merge: Merge, *arguments: Any) -> Any:
        """One pass: ``step(rows, *arguments)`` on each partition, with lists of answers merged."""
        return self._answer(step, merge, arguments).compute()

    def count(self, *surveys: tuple[Callable[[Floats], Any], Merge]) -> list[Any]:
        """The first pass: the number of complete rows, then each survey's answer. Warns of rows left out."""
        answers = [self._answer(len, sum, ()), *(self._answer(step, merge, ()) for step, merge in surveys)]
        length, rows, *found = import_dask().compute(task(sum, self.lengths), *answers)
        if not rows:
            raise ValueError("data has no row with a number in every column; choose them with columns=[...].")
        if rows < length:
            warnings.warn(
                f"Left out {length - rows:,} of {length:,} rows with a missing or invalid value.",
                stacklevel=3,
            )
        return [rows, *found]


def evenly_chosen(length: int, most: int) -> np.ndarray:
    """At most `most` evenly spread positions, the first and last among them."""
    return np.linspace(0, length - 1, min(length, most)).astype(np.int64)
