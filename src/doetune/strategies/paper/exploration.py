"""Exploration: planes, and the steepest descent along them, until the surface bends (Figure 4)."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from doetune.space import Real, Space
from doetune.space.coding import settle
from doetune.space.parameters import Floats
from doetune.strategies.paper.blocks import REPLICATES, corners, replicates_within, run_blocks
from doetune.strategies.paper.ledger import Ledger
from doetune.strategies.paper.region import Region
from doetune.strategies.paper.screening import LEAST_FREEDOM, factorial_fit, main_effects
from doetune.strategies.paper.script import Context, Script
from doetune.surfaces.regression.anova import planarity
from doetune.surfaces.regression.experiment import Experiment

# How far the steepest parameter moves along the path, in half widths of the region.
PATH = np.array([0, 0.5, 1, 1.5, 2, 3])
PATH_SHARE = 0.4


def explore(
    context: Context, region: Region, runs: int, delta: float, alpha: float, rounds: int
) -> Script[Region]:
    """Move the region downhill. The rounds share `runs` evenly, but each takes what it needs."""
    end = context.used + runs
    records = context.trace["exploration"] = []
    for ahead in range(rounds, 0, -1):
        active = ~np.isnan(settle(region.space, region.centre[None])[0])
        record: dict[str, Any] = {"ranges": region.describe()}
        records.append(record)
        if not (region.ranged & active).any():
            record["stop"] = "no range"
            break
        left, size = end - context.used, 2 ** min(int(region.ranged.sum()), 4) + 1
        share = min(max(left // ahead, math.ceil(REPLICATES * size / (1 - PATH_SHARE))), left)
        region = yield from _round(context, region, share, delta, alpha, record)
        if "stop" in record:
            break
    else:
        records[-1]["stop"] = "rounds"
    context.trace["explored"] = region.describe()
    return region


def _round(
    context: Context, region: Region, runs: int, delta: float, alpha: float, record: dict[str, Any]
) -> Script[Region]:
    space, ranged = region.space, region.ranged
    for_design = round(runs * (1 - PATH_SHARE))
    signs = corners(int(ranged.sum()), for_design, besides=1)
    rows = region.legal(region.stretch(np.vstack([signs, 0 * signs[:1]])), context.rng)
    if (replicates := replicates_within(context, for_design, len(rows))) < 2:
        record["stop"] = "budget"
        return region
    found = yield from run_blocks(context, region.configs(rows), replicates, "exploration")
    middle, half = (region.high + region.low) / 2, (region.high - region.low) / 2
    names = [name for name, moves in zip(space, ranged, strict=True) if moves]
    local = (settle(space, rows) - middle)[:, ranged] / half[ranged]
    square = Space(dict.fromkeys(names, Real(-1, 1)))
    experiment = Experiment(square, np.round(local[found.rows], 9), found.blocks)
    fit = factorial_fit(experiment, found.costs)
    tests = {kind: float(row.p) for kind, row in planarity(experiment, found.costs).items()}
    effects = main_effects(fit, alpha)
    slopes = np.zeros(len(space))
    slopes[ranged] = [
        effects[n].effect / 2 if n in effects and effects[n].p < alpha else 0 for n in names
    ]
    record |= tests | {"runs": len(rows) * replicates, "objective": float(found.plain.mean())}
    region = replace(region, centre=rows[-1])
    context.leader = region.configs(rows[[found.best]])[0]
    if bent := [kind for kind, p in tests.items() if p < alpha]:
        record["stop"] = bent[-1]
    elif not slopes.any():
        record["stop"] = "flat" if fit.freedom >= LEAST_FREEDOM else "budget"
    if "stop" in record:
        return region
    step = -slopes / np.abs(slopes).max()
    record["step"] = dict(zip(names, (step[ranged] + 0.0).tolist(), strict=True))
    best = yield from _descend(context, region, step * half, runs - record["runs"], record)
    moved, crossed = region.around(best, delta, step != 0)
    if crossed or np.array_equal(best, region.centre):
        record["stop"] = "bound" if crossed else "no descent"
    return moved


def _descend(
    context: Context, region: Region, step: Floats, runs: int, record: dict[str, Any]
) -> Script[Floats]:
    """The best of a few points along the path, all run on the same instances and seeds."""
    rows = region.legal(np.clip(region.centre + PATH[:, None] * step, -1, 1), context.rng)
    configs = region.configs(rows)
    distinct = [at for at, config in enumerate(configs) if config not in configs[:at]]
    ledger = Ledger(context, "exploration")
    count = max(replicates_within(context, runs, len(distinct)), 1)
    yield from ledger.run(configs, count)
    values = {at: ledger.value(configs[at], count) for at in distinct}
    best = min(values, key=values.__getitem__)
    record["runs"] += ledger.runs
    record["path"] = [
        {"step": float(PATH[at]), "settings": configs[at], "objective": value, "best": at == best}
        for at, value in values.items()
    ]
    context.leader = configs[best]
    return np.asarray(rows[best])
