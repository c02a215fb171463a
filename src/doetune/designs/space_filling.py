"""Space-filling designs in blocks."""

import numpy as np

from doetune.space import Choice, Space
from doetune.space.parameters import Floats

COLUMN_TRIES = 20


def sliced_hypercube(runs: int, factors: int, blocks: int, rng: np.random.Generator) -> Floats:
    """A Latin hypercube whose every block is one too. Row j belongs to block ``j % blocks``.

    Of several draws of each column, the one least correlated with the earlier columns is kept.
    """
    depth = -(-runs // blocks)
    design = np.empty((runs, factors))
    for factor in range(factors):
        strata = np.tile(np.arange(depth * blocks).reshape(depth, blocks), (COLUMN_TRIES, 1, 1))
        dealt = rng.permuted(rng.permuted(strata, axis=2), axis=1).reshape(COLUMN_TRIES, -1)
        columns = (dealt[:, :runs] + rng.random((COLUMN_TRIES, runs))) / (depth * blocks)
        overlap = (((columns - 0.5) @ (design[:, :factor] - 0.5)) ** 2).sum(axis=1)
        design[:, factor] = columns[overlap.argmin()]
    return design


def screening_design(space: Space, runs: int, blocks: int, rng: np.random.Generator) -> Floats:
    """Allowed points that fill the space, denser towards the ends of numeric ranges.

    They lie halfway between even and the arcsine density. That is the limit of D-optimal designs
    for polynomials, and sees slopes best; but good settings are seldom near the corners.
    """
    cube = sliced_hypercube(runs, len(space), blocks, rng)
    numeric = [not isinstance(parameter, Choice) for parameter in space.values()]
    cube[:, numeric] = cube[:, numeric] / 2 + (1 - np.cos(np.pi * cube[:, numeric])) / 4
    return _allowed_points(space, cube, rng)


def filling_design(space: Space, runs: int, blocks: int, rng: np.random.Generator) -> Floats:
    """Allowed points that fill the space evenly."""
    return _allowed_points(space, sliced_hypercube(runs, len(space), blocks, rng), rng)


def _allowed_points(space: Space, cube: Floats, rng: np.random.Generator) -> Floats:
    points = space.snap(cube)
    banned = ~space.allowed(points)
    points[banned] = space.sample(int(banned.sum()), rng)
    return points
