"""Simulated annealing over the levels of the factors that no rule ties to another."""

import numpy as np
from numpy.typing import ArrayLike

from doetune.designs.anneal_kernel import NOISE, Indices, Moves, Walk, sweep
from doetune.designs.exchange_algebra import Criterion, design_matrix
from doetune.designs.region import Region
from doetune.space.parameters import Floats
from doetune.space.terms import Polynomial

# Every search gets about this many multiplications, in sweeps over all its runs. A large design
# gets more, to make the least number of sweeps.
WORK = 1.2e9
MIN_SWEEPS = 5
# Beyond this many sweeps for each coefficient, a new cooling does more than a slower one.
COOLING = 10
MAX_COOLINGS = 100
# The schedule is in steps downhill for each visit to a run. Unlike a temperature, that means the
# same for every size, model and criterion.
HOT, COLD = 0.2, 0.03
# The inverse is computed afresh after this many sweeps, before rounding errors add up.
STAGE = 100
# The most levels of one factor to try in a visit.
TRIES = 4
# Below every score, and finite, as the compiled loop assumes.
NO_RECORD = -1e300


def anneal(
    region: Region,
    criterion: Criterion,
    coded: Floats,
    blocks: Floats,
    rng: np.random.Generator,
    *,
    balanced: bool = False,
) -> Floats:
    """Improve a design whose free factors are on their levels, by changing those factors.

    With `balanced`, which is for an even number of runs of two-level factors, each factor ends up
    as often high as low. A penalty that grows as the search cools sees to that, so that a step
    can stay in one run.
    """
    model = region.model
    own = Polynomial(model.space, ((), *((name,) for name in model.space)))
    moves = _moves(region, own)
    walk = _walk(region, own, coded, blocks)
    runs, size = walk.matrix.shape
    noise = rng.exponential(size=NOISE)

    def advance(rates: Floats, penalty: float) -> None:
        inverses, variance = criterion.invert(walk.matrix)
        sweep(moves, walk, inverses, variance, rates, penalty, noise, int(rng.integers(2**62)))

    visit = size**2 + 40 * len(moves.columns) + 1000
    sweeps = max(MIN_SWEEPS, int(WORK / (runs * visit)))
    sweeps = min(sweeps, MAX_COOLINGS * COOLING * size)
    coolings = -(-sweeps // (COOLING * size))
    rates = np.append(np.geomspace(HOT, COLD, sweeps // coolings - 1), 0)
    stages = np.array_split(rates, max(-(-len(rates) // STAGE), min(len(rates), 10) * balanced))
    # Small designs have deep unbalanced optima, which only an early penalty keeps them out of.
    penalties = np.geomspace(min(0.25, 100 / runs**2), 0.1 + 4 / runs, len(stages)) * balanced
    if balanced and walk.excess.any():
        walk.gauges[2] = NO_RECORD
    while coolings > 0 or walk.gauges[2] == NO_RECORD:
        coolings -= 1
        for stage, penalty in zip(stages, penalties, strict=True):
            advance(stage, penalty)
        while balanced and walk.excess.any() and penalty < 20:
            penalty *= 1.5
            advance(np.zeros(1), penalty)
        # Melt the design, or the next cooling would fall back into the same deep optimum.
        walk.gauges[0] = 1

    coded = coded.copy()
    for factor, levels in zip(region.free, walk.best.T, strict=True):
        coded[:, factor] = region.levels[factor][levels]
    return coded


def _walk(region: Region, own: Polynomial, coded: Floats, blocks: Floats) -> Walk:
    nearest = [np.abs(coded[:, [at]] - region.levels[at]).argmin(axis=1) for at in region.free]
    levels = _indices(np.column_stack(nearest))
    matrix = design_matrix(region.model, coded, blocks)
    runs, size = matrix.shape
    return Walk(
        levels=levels,
        base=np.ascontiguousarray(own.matrix(coded)),
        matrix=matrix,
        excess=levels.sum(axis=0) - runs / 2,
        best=levels.copy(),
        gauges=np.array([0.05 * min(1, size / runs) ** 2, 0, 0]),
    )


def _moves(region: Region, own: Polynomial) -> Moves:
    """Lay out a model for the compiled loop. `own` has a term for each factor, in order."""
    model, names = region.model, list(region.space)
    place = {parts[0]: at for at, parts in enumerate(own.parts) if parts}
    places = np.zeros((len(model.parts), max(2, *map(len, model.terms))), dtype=np.uint32)
    for column, parts in enumerate(model.parts):
        places[column, : len(parts)] = [place[part] for part in parts]
    terms = np.add(region.free, 1)
    columns = [np.flatnonzero((own.owners[places] == term).any(axis=1)) for term in terms]
    touched = np.concatenate(columns)

    counts = np.array([len(region.levels[factor]) for factor in region.free])
    widths = np.bincount(own.owners)[terms]
    first_level = np.cumsum(counts) - counts
    first_base = [place[names[factor], 0] for factor in region.free]
    values = np.zeros((counts.sum(), widths.max()))
    every = np.column_stack([np.resize(levels, counts.max()) for levels in region.levels])
    base = own.matrix(every)
    for level, count, start, width in zip(first_level, counts, first_base, widths, strict=True):
        values[level : level + count, :width] = base[:count, start : start + width]
    return Moves(
        order=_indices(np.concatenate([np.flatnonzero(counts > 1 + at) for at in range(TRIES)])),
        counts=_indices(counts),
        first_level=_indices(first_level),
        values=values,
        first_base=_indices(first_base),
        widths=_indices(widths),
        first_column=_indices(np.cumsum([0, *map(len, columns)])),
        columns=_indices(touched),
        places=places[touched],
    )


def _indices(numbers: ArrayLike) -> Indices:
    return np.ascontiguousarray(numbers, dtype=np.uint32)
