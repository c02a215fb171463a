"""Simulated annealing over the levels of the factors that no rule ties to another."""

import numpy as np

from doetune.designs.anneal_kernel import Moves, Walk, sweep
from doetune.designs.exchange_algebra import Criterion
from doetune.designs.region import Region
from doetune.space.parameters import Floats
from doetune.space.terms import Polynomial

WORK = 1.6e9
MIN_SWEEPS, MAX_SWEEPS = 8, 4000
HOT, COLD = 0.5, 0.05
STAGE = 200
PEN = (0.01, 0.1)
RESTART = 4000


def anneal(
    region: Region,
    criterion: Criterion,
    coded: Floats,
    blocks: Floats,
    rng: np.random.Generator,
    *,
    balanced: bool = False,
) -> Floats:
    model = region.model
    own = Polynomial(model.space, ((), *((name,) for name in model.space)))
    moves = _moves(region, own)
    runs, size = len(coded), len(criterion.prior)

    def decode(levels):
        rows = coded.copy()
        for at, factor in enumerate(region.free):
            rows[:, factor] = region.levels[factor][levels[:, at]]
        return rows

    levels = np.column_stack(
        [np.abs(coded[:, [f]] - region.levels[f]).argmin(axis=1) for f in region.free]
    ).astype(np.uint32)
    matrix = np.ascontiguousarray(np.hstack([model.matrix(coded), blocks]))
    excess = levels.sum(axis=0) - runs / 2
    score = criterion.score(matrix)
    walk = Walk(
        levels,
        np.ascontiguousarray(own.matrix(coded)),
        matrix,
        excess,
        levels.copy(),
        np.array([0.05 * size / runs, score, -1e300 if balanced else score]),
    )
    cost = runs * (size**2 + 40 * len(moves.columns) + 1000)
    sweeps = int(max(WORK / cost, MIN_SWEEPS))
    coolings = -(-sweeps // RESTART)
    sweeps //= coolings
    noise = rng.exponential(size=4096)
    for _ in range(coolings):
        rates = np.geomspace(HOT, COLD, sweeps)
        rates[-2:] = 0
        stages = np.array_split(rates, max(-(-sweeps // STAGE), min(sweeps, 10) if balanced else 1))
        for stage, penalty in zip(stages, np.geomspace(*PEN, len(stages)) * balanced):
            sweep(
                moves, walk, *criterion.invert(matrix), stage, penalty, noise, rng.integers(2**62)
            )
        while balanced and excess.any():
            penalty *= 1.5
            sweep(
                moves,
                walk,
                *criterion.invert(matrix),
                np.zeros(1),
                penalty,
                noise,
                rng.integers(2**62),
            )
    return decode(walk.best)


def _moves(region: Region, own: Polynomial) -> Moves:
    model, names = region.model, list(region.model.space)
    place = {parts[0]: at for at, parts in enumerate(own.parts) if parts}
    places = np.zeros((len(model.parts), max(2, *map(len, model.terms))), dtype=np.uint32)
    for column, parts in enumerate(model.parts):
        places[column, : len(parts)] = [place[part] for part in parts]
    counts = np.array([len(region.levels[factor]) for factor in region.free])
    first_base = [place[names[factor], 0] for factor in region.free]
    widths = np.bincount(own.owners, minlength=len(own.terms))[np.add(region.free, 1)]
    first_level = np.cumsum(counts) - counts
    values = np.zeros((counts.sum(), widths.max()))
    columns = []
    for at, factor in enumerate(region.free):
        rows = np.zeros((counts[at], len(names)))
        rows[:, factor] = region.levels[factor]
        values[first_level[at] : first_level[at] + counts[at], : widths[at]] = own.only(
            [factor + 1]
        ).matrix(rows)
        columns.append(np.flatnonzero((own.owners[places] == factor + 1).any(axis=1)))
    order = np.concatenate([np.flatnonzero(counts > tries) for tries in range(1, 5)])
    touched = np.concatenate(columns)
    u = lambda a: np.asarray(a, dtype=np.uint32)
    return Moves(
        u(order),
        u(counts),
        u(first_level),
        values,
        u(first_base),
        u(widths),
        u(np.cumsum([0, *map(len, columns)])),
        u(touched),
        places[touched],
    )
