"""Exact outer layers and the sequential method, on a cluster."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from quantour.base.arrays import Floats, Ints, Seed
from quantour.base.checks import as_count
from quantour.distributed.partitions import (
    MERGED_AT_ONCE,
    Partitions,
    evenly_chosen,
    import_dask,
    merge_tree,
    task,
)
from quantour.geometry import Lattice, find_lattice, merge_duplicates
from quantour.peeling import Hulls, SequentialPeeling
from quantour.peeling.layers import MOST_ROWS, Layers, check_size, layer_numbers
from quantour.peeling.sequential import CONTOUR_DEPTHS, Recipe, Summary, merged

_TELLING_VALUES = 256


class _Candidates(NamedTuple):
    """The outer layers of some rows, and rows that show the lattice to be wrong."""

    points: Floats
    counts: Ints
    layer: Ints
    strays: Floats


def _telling_rows(rows: Floats) -> Floats:
    """A few rows that have, in each column, a spread of its distinct values and both its extremes."""
    firsts = [np.unique(column, return_index=True)[1] for column in rows.T]
    return rows[
        np.unique(np.concatenate([first[evenly_chosen(len(first), _TELLING_VALUES)] for first in firsts]))
    ]


def _merge_telling_rows(parts: Sequence[Floats]) -> Floats:
    return _telling_rows(np.vstack(parts))


def _outermost(points: Floats, counts: Ints, strays: Floats, n_layers: int) -> _Candidates:
    if not len(points):
        return _Candidates(points, counts, counts, strays)
    points, counts, _ = merge_duplicates(points, counts)
    layer = layer_numbers(points, counts, n_layers)
    kept, most = layer > 0, MOST_ROWS[points.shape[1]] // MERGED_AT_ONCE
    if kept.sum() > most:
        raise ValueError(
            f"At most {most:,} candidate rows may leave a worker; {n_layers:,} layers hold {kept.sum():,}. "
            "Ask for fewer layers, or use peel_sequentially."
        )
    return _Candidates(points[kept], counts[kept], layer[kept], _telling_rows(strays))


def _peel_partition(rows: Floats, lattice: Lattice, n_layers: int) -> _Candidates:
    if len(rows) > (most := MOST_ROWS[rows.shape[1]]):
        raise ValueError(f"A partition may have {most:,} rows; one has {len(rows):,}. Repartition the data.")
    snapped = lattice.snap(rows)
    strays = rows[((snapped != np.rint(snapped)) & (lattice.tolerances > 0)).any(axis=1)]
    return _outermost(snapped, np.ones(len(rows), np.int64), strays, n_layers)


def _merge_candidates(parts: Sequence[_Candidates], n_layers: int) -> _Candidates:
    points, counts, _, strays = (np.concatenate(field) for field in zip(*parts, strict=True))
    return _outermost(points, counts, strays, n_layers)


def outer_layers(data: Any, n_layers: int = 1, *, columns: Sequence[str] | None = None) -> Hulls:
    """The first layers of convex hull peeling, exactly as `peel_hulls` gives them.

    The first layers of the whole lie within the first layers of its parts, so only those leave a worker.

    Parameters
    ----------
    data : Dask frame, or Dask array of shape (n, d)
        A frame's incomplete rows are left out, with a warning that counts them.
    n_layers : int
    columns : list of str, optional
        A frame's columns to use; by default all.

    Returns
    -------
    Hulls
        Its `layer_of` and `depth_of` label the rows of a partition.
    """
    n_layers, partitions = as_count(n_layers, "n_layers"), Partitions.of(data, columns)
    check_size(0, partitions.dimension)
    total, telling = partitions.count((_telling_rows, _merge_telling_rows))
    while True:  # every partition must snap to one lattice, which a rare odd value can overturn
        lattice = find_lattice(telling)
        found = partitions.run(
            _peel_partition, partial(_merge_candidates, n_layers=n_layers), lattice, n_layers
        )
        grown = np.unique(np.vstack([telling, found.strays]), axis=0)
        if len(grown) <= len(np.unique(telling, axis=0)):
            return Hulls(Layers(lattice, found.points, found.counts, found.layer, total))
        telling = grown


def _with_random_keys(rows: Floats, seed: int, partition: int) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=[f"x{column}" for column in range(rows.shape[1])])
    return frame.assign(key=np.random.default_rng([seed, partition]).random(len(rows)))


def _summarise(frame: pd.DataFrame, recipe: Recipe) -> Summary:
    rows = frame.drop(columns="key").to_numpy().take(np.argsort(frame["key"].to_numpy()), axis=0)
    chains = np.array_split(rows, -(-len(rows) // recipe.chain_rows))
    return merged([recipe.summarise(chain) for chain in chains], recipe.merge)


def peel_sequentially(
    data: Any,
    *,
    columns: Sequence[str] | None = None,
    depths: Sequence[float] = CONTOUR_DEPTHS,
    buffer: int = 10_000,
    keep: float = 0.05,
    rng: Seed = 0,
) -> SequentialPeeling:
    """The sequential median and contours, as from `qt.peeling.PeelingStream`, which explains the options.

    Rows are dealt among the workers at random, so their order brings no bias. The result depends on `rng`
    and on the partitions, and not on the cluster.
    """
    partitions, seed = Partitions.of(data, columns), int(np.random.default_rng(rng).integers(2**63))
    recipe = Recipe.checked(partitions.dimension, depths, buffer, keep)
    [total] = partitions.count()
    keyed = import_dask("dask.dataframe").from_delayed(
        [task(_with_random_keys, block, seed, place) for place, block in enumerate(partitions.blocks)],
        meta=_with_random_keys(np.empty((0, partitions.dimension)), seed, 0),
    )
    hands = int(np.clip(total // buffer, 1, len(partitions.blocks)))
    dealt = keyed.shuffle("key", npartitions=hands, ignore_index=True).to_delayed()
    return recipe.finish(
        merge_tree([task(_summarise, hand, recipe) for hand in dealt], recipe.merge).compute()
    )
