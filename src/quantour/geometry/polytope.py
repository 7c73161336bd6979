"""Convex sets in any dimension, to within rounding. Qhull sees only well-scaled sets that are not flat."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from quantour.base.arrays import Bools, Floats
from quantour.base.background import interruptibly
from quantour.base.threads import slices
from quantour.geometry.directions import Whitening, whiten
from quantour.geometry.lattice import Lattice
from quantour.geometry.predicates import EPSILON

UNBOUNDED = (
    "These halfspaces leave some direction open, so they enclose no bounded region. "
    "Add normals that point the other way."
)
# Listing the corners of more halfspaces than this, by dimension, takes minutes and gigabytes.
_MOST_HALFSPACES = {3: 100_000, 4: 5_000, 5: 500, 6: 60}
_THIN = 1e-9


def qhull(builder: str, *arguments: Floats) -> Any:
    """The `scipy.spatial` class named `builder`, on well-scaled input that is not flat."""
    from scipy import spatial

    def build() -> Any:
        try:
            return getattr(spatial, builder)(*arguments)
        except (
            spatial.QhullError
        ):  # facets that nearly coincide; Qhull's own remedy moves the points a little
            joggled = getattr(spatial, builder)(*arguments, qhull_options="QJ")
        if builder == "ConvexHull":  # so put each facet back against the points as they are
            for part in slices(len(joggled.equations), 2**22 // len(arguments[0]) + 1):
                joggled.equations[part, -1] = -(arguments[0] @ joggled.equations[part, :-1].T).max(axis=0)
        return joggled

    count, dimension = arguments[0].shape
    return interruptibly(build, count ** (dimension // 2) > 10_000)


def _satisfy(points: Floats, normals: Floats, offsets: Floats) -> Bools:
    inside = np.empty(len(points), dtype=bool)
    for rows in slices(len(points), 2**17 // max(len(normals), 1) + 1):
        inside[rows] = (points[rows] @ normals.T >= offsets).all(axis=1)
    return inside


@dataclass(frozen=True, eq=False)
class Hull:
    """The convex hull of points, held as halfspaces in the points' whitened coordinates.

    With a `lattice`, the points are given in its coordinates, and so are `frame` and the halfspaces.
    """

    vertices: Floats
    volume: float
    frame: Whitening
    normals: Floats
    offsets: Floats
    lattice: Lattice | None

    is_empty = False

    @classmethod
    def of(cls, points: Floats, lattice: Lattice | None = None) -> "Hull":
        frame = whiten(points)
        whitened = frame.apply(points)
        axes = np.eye(points.shape[1])
        spanned = np.delete(np.arange(len(axes)), frame.flat)
        normals, offsets = np.vstack([axes, -axes]), np.r_[whitened.min(axis=0), -whitened.max(axis=0)]
        if len(spanned) > 1:
            hull = qhull("ConvexHull", whitened[:, spanned])
            corners, volume = hull.vertices, hull.volume
            normals = np.vstack([normals, -hull.equations[:, :-1] @ axes[spanned]])
            offsets = np.r_[offsets, hull.equations[:, -1]]
        else:
            line = whitened[:, spanned].sum(axis=1)
            corners, volume = np.unique([line.argmin(), line.argmax()]), np.ptp(line)
        units = np.diag(frame.factor)
        volume = 0.0 if frame.flat else float(volume * np.prod(units / lattice.scales if lattice else units))
        rounding = 4 * EPSILON * np.abs(frame.inverse) @ np.abs(points).max(axis=0)
        slack = _THIN + np.abs(normals) @ rounding
        # A constant column's unit is its own size, which says nothing of the hull's width.
        constant = np.flatnonzero(np.ptp(points, axis=0) <= 1e-12 * units)
        slack[np.r_[constant, constant + len(axes)]] = 16 * EPSILON
        vertices = lattice.restore(points[corners]) if lattice else points[corners]
        return cls(vertices, volume, frame, normals, offsets - slack, lattice)

    @property
    def dimension(self) -> int:
        return self.vertices.shape[1]

    def contains(self, points: Floats) -> Bools:
        points = self.lattice.snap(points) if self.lattice else points
        return _satisfy(self.frame.apply(points), self.normals, self.offsets)


@dataclass(frozen=True, eq=False)
class Polytope:
    """The points ``center + y @ basis`` with ``normals @ y >= offsets``. Corners are found when asked for."""

    center: Floats
    basis: Floats
    inverse: Floats
    normals: Floats
    offsets: Floats
    tolerance: float

    @classmethod
    def of(cls, normals: Floats, offsets: Floats, scales: Floats) -> "Polytope":
        """From unit normals that apply to ``x * scales``."""
        _, strengths, axes = np.linalg.svd(normals, full_matrices=False)
        if len(normals) <= len(scales) or strengths[-1] < 1e-14 * strengths[0]:
            raise ValueError(UNBOUNDED)
        basis = axes / strengths[:, None]  # spreads the normals evenly
        spread = normals @ basis.T
        lengths = np.linalg.norm(spread, axis=1)
        spread /= lengths[:, None]
        if not _positively_span(spread):
            raise ValueError(UNBOUNDED)
        center = np.zeros(len(scales))
        least_size = 1e-8 * np.abs(offsets / lengths).max() or 1.0
        for _ in range(3):  # each round gains digits, for a region far from the origin
            gaps = (offsets - normals @ center) / lengths
            size = max(np.sort(np.abs(gaps))[3 * len(gaps) // 4], least_size)
            step, radius, _ = _largest_ball(spread, gaps / size)
            center = center + size * step @ basis
            if abs(radius) > 1e-3:
                break
        gaps = (offsets - normals @ center) / lengths / size
        rounding = 16 * EPSILON * (np.abs(normals) @ np.abs(center) / lengths).max() / size
        inverse = scales[:, None] * axes.T * strengths / size
        return cls(center / scales, size * basis / scales, inverse, spread, gaps, 1e-12 + rounding)

    @property
    def dimension(self) -> int:
        return len(self.center)

    @property
    def is_empty(self) -> bool:
        return bool(self.offsets.max() > _THIN + self.tolerance)

    @cached_property
    def _hull(self) -> Hull:
        if self.dimension > 1 and len(self.normals) > _MOST_HALFSPACES.get(self.dimension, 0):
            limits = ", ".join(f"{most:,} in {dimension}-D" for dimension, most in _MOST_HALFSPACES.items())
            raise ValueError(
                f"Vertices and volume need few enough halfspaces ({limits}); got {len(self.normals):,} in "
                f"{self.dimension}-D. Use fewer directions or columns, or only the `contains` method."
            )
        return Hull.of(_corners(self.normals, self.offsets, _THIN + self.tolerance))

    @property
    def vertices(self) -> Floats:
        return (
            np.empty((0, self.dimension)) if self.is_empty else self._hull.vertices @ self.basis + self.center
        )

    @property
    def volume(self) -> float:
        return 0.0 if self.is_empty else float(self._hull.volume * abs(np.linalg.det(self.basis)))

    def contains(self, points: Floats) -> Bools:
        return _satisfy((points - self.center) @ self.inverse, self.normals, self.offsets - self.tolerance)


def _positively_span(normals: Floats) -> bool:
    """Whether some strictly positive combination of full-rank normals is zero."""
    from scipy.optimize import nnls

    return bool(nnls(normals.T, -normals.sum(axis=0), maxiter=30 * len(normals))[1] < 1e-9 * len(normals))


def _largest_ball(normals: Floats, offsets: Floats) -> tuple[Floats, float, Floats]:
    """Its centre, its radius (negative if the set is empty), and how hard each halfspace presses on it."""
    from scipy.optimize import linprog

    cost = np.r_[np.zeros(normals.shape[1]), -1.0]
    rows = np.column_stack([-normals, np.ones(len(normals))])
    options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10, "presolve": False}
    solution = linprog(cost, rows, -offsets, bounds=(None, None), options=options)
    if not solution.success:
        raise ValueError("These halfspaces differ too much in scale to intersect; drop the farthest ones.")
    return solution.x[:-1], solution.x[-1], -solution.ineqlin.marginals


def _corners(normals: Floats, offsets: Floats, tolerance: float) -> Floats:
    """The corners of a bounded set that is not empty, some perhaps repeated."""
    if normals.shape[1] == 0:
        return np.zeros((1, 0))
    center, radius, pressure = _largest_ball(normals, offsets)
    gaps = offsets - normals @ center
    if radius > tolerance and normals.shape[1] == 1:
        return center + np.array([[gaps[normals[:, 0] > 0].max()], [-gaps[normals[:, 0] < 0].max()]])
    if radius > tolerance:
        halfspaces = np.column_stack([-normals, gaps])
        return center + qhull("HalfspaceIntersection", halfspaces, np.zeros(len(center))).intersections
    # The set is flat, and lies in the boundary of every halfspace that presses on the ball.
    _, strengths, axes = np.linalg.svd(normals[pressure > 1e-9])
    span = axes[(strengths > 1e-9).sum() :]
    within = normals @ span.T
    lengths = np.linalg.norm(within, axis=1)
    kept = lengths > 1e-9
    return center + _corners(within[kept] / lengths[kept, None], gaps[kept] / lengths[kept], tolerance) @ span
