"""A matrix held as separate blocks of columns, so that large data need not be copied into one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from quantour.base.arrays import Floats


class ColumnBlocks:
    """Vectors and matrices of one length, side by side. Indexing by rows gives a plain array."""

    def __init__(self, blocks: Sequence[np.ndarray], names: Sequence[str] | None = None) -> None:
        self._blocks = [block[None] if block.ndim == 1 else block.T for block in blocks]
        self.shape = (len(blocks[0]), sum(map(len, self._blocks)))
        if names is not None:
            self.columns = list(names)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Floats:
        joined = np.concatenate(
            [block[:, rows] for block in self._blocks], dtype=np.float64, casting="unsafe"
        )
        return joined.transpose(*range(1, joined.ndim), 0)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self[:]
