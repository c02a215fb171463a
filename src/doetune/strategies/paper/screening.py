"""Screening: a replicated two-level factorial on the ends of the ranges (section 2.1)."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from doetune.space.coding import settle
from doetune.space.parameters import Floats
from doetune.strategies.paper.blocks import corners, replicates_within, run_blocks
from doetune.strategies.paper.region import Region
from doetune.strategies.paper.script import Context, Script
from doetune.surfaces.regression.experiment import Experiment
from doetune.surfaces.regression.least_squares import Basis, Regression, f_test, t_limit

LEAST_FREEDOM = 2
ENDS = np.array([-1.0, 1.0])


class MainEffect(NamedTuple):
    """`effect` is the high end less the low one, or a choice's worst value less its best.

    `good` holds the coded values that are not clearly worse than the best, which comes first.
    """

    effect: float
    p: float
    good: Floats
    tested: Floats


def screen(
    context: Context, region: Region, runs: int, delta: float, alpha: float
) -> Script[Region]:
    """Find the parameters that matter, and hand on the region at their better ends."""
    space, varied = region.space, [each.count > 1 for each in region.space.values()]
    if not any(varied):
        return region
    rows = region.legal(_design(region, runs), context.rng)
    # To have two replicates, it may pass its share and take up to half the budget.
    stretched = min(replicates_within(context, context.budget // 2, len(rows)), 2)
    replicates = max(replicates_within(context, runs, len(rows)), stretched)
    if not replicates:
        context.trace["screening"] = {"runs": 0, "corners": len(rows)}
        return region
    configs = region.configs(rows)
    found = yield from run_blocks(context, configs, replicates, "screening")
    experiment = Experiment(space, settle(space, rows)[found.rows], found.blocks)
    fit = factorial_fit(experiment, found.costs)
    effects = main_effects(fit, alpha)
    context.leader = configs[found.best]
    narrow = decide(replace(region, centre=rows[found.best]), effects, delta, alpha)
    context.trace["screening"] = {
        "runs": len(rows) * replicates,
        "corners": len(rows),
        "replicates": replicates,
        "alpha": alpha,
        "effects": {name: {"effect": each.effect, "p": each.p} for name, each in effects.items()},
        "ranges": narrow.describe(),
    } | _pareto(fit, alpha)
    return narrow


def _design(region: Region, runs: int) -> Floats:
    """Corners. A choice of more than two values is numbered by several two-level columns."""
    counts = [len(region.levels.get(at, ENDS)) for at in range(len(region.low))]
    bits = [(count - 1).bit_length() for count in counts]
    signs = corners(sum(bits), runs)
    rows = np.empty((len(signs), len(counts)))
    for at, own in enumerate(np.split(signs > 0, np.cumsum(bits)[:-1], axis=1)):
        number = own @ 2 ** np.arange(own.shape[1])
        # Numbers past the last value are dealt to the values in turn.
        spare = np.flatnonzero(number >= counts[at])
        number[spare] = np.arange(len(spare)) % counts[at]
        rows[:, at] = region.levels.get(at, ENDS)[number]
    return rows


def factorial_fit(experiment: Experiment, costs: Floats) -> Regression:
    """Main effects, and the two-factor interactions too where half the runs are left for error."""
    basis = Basis(experiment, experiment.model("linear"))
    if len(basis.model.parts) <= 40:
        crossed = Basis(experiment, experiment.model("2fi"))
        basis = crossed if 2 * crossed.freedom >= basis.freedom else basis
    return Regression(basis, costs)


def main_effects(fit: Regression, alpha: float) -> dict[str, MainEffect]:
    """The parameters that can be tested, by absolute effect, the largest first."""
    basis, effects = fit.basis, {}
    if fit.freedom < LEAST_FREEDOM or not fit.total:
        return {}
    space, squares = basis.model.space, fit.partial_squares()
    for owner, columns in basis.groups.items():
        if owner < 0 or len(term := basis.model.terms[owner]) > 1:
            continue
        levels = basis.experiment.levels[term[0]]
        levels = levels if len(columns) > 1 else levels[[0, -1]]
        if len(columns) < len(levels) - 1:
            continue
        rows = np.full((len(levels), len(space)), np.nan)
        rows[:, list(space).index(term[0])] = levels
        inner = basis.rows(rows)
        order = np.argsort(heights := inner @ fit.inner, kind="stable")
        errors = np.linalg.norm((inner - inner[order[0]]) @ basis.root, axis=1) * fit.variance**0.5
        near = heights - heights.min() <= t_limit(fit.freedom, alpha) * errors
        effect = np.ptp(heights) if len(levels) > 2 else heights[1] - heights[0]
        p = f_test(squares[owner], len(columns), fit.error, fit.freedom)[1]
        effects[term[0]] = MainEffect(float(effect), float(p), levels[order[near[order]]], levels)
    return dict(sorted(effects.items(), key=lambda each: -abs(each[1].effect)))


def decide(region: Region, effects: dict[str, MainEffect], delta: float, alpha: float) -> Region:
    """Fix each unimportant parameter at its better end, and narrow each important one towards it.

    With no important parameter, the region stays whole. So does a parameter that was not tested,
    or that decides whether an important one is active.
    """
    space = region.space
    important = {name for name, each in effects.items() if each.p < alpha}
    if not important:
        return region
    low, high, centre = region.low.copy(), region.high.copy(), region.centre.copy()
    levels, narrowed = dict(region.levels), np.zeros(len(space), dtype=bool)
    for at, name in enumerate(space):
        if name not in effects:
            continue
        good, parent = effects[name].good, bool(space.dependants(name) & important)
        centre[at] = good[0]
        if at in levels:
            kept = good if name in important or parent else good[:1]
            levels[at] = np.append(kept, np.setdiff1d(levels[at], effects[name].tested))
        elif name in important:
            narrowed[at] = True
        elif not parent:
            low[at] = high[at] = good[0]
    return Region(space, low, high, levels, centre).around(centre, delta, narrowed)[0]


def _pareto(fit: Regression, alpha: float) -> dict[str, Any]:
    """The largest standardised effects, and the size that is significant."""
    if fit.freedom < LEAST_FREEDOM or not fit.total:
        return {}
    (estimates, root), first = fit.coded, fit.basis.experiment.block_count
    t = (estimates / np.linalg.norm(root, axis=1) / fit.variance**0.5)[first:]
    largest = np.argsort(-np.abs(t), kind="stable")[:20]
    return {
        "pareto": {fit.basis.columns[first + at]: float(t[at]) for at in largest},
        "limit": t_limit(fit.freedom, alpha),
    }
