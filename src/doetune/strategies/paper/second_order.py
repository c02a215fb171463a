"""The paper's future work: a composite design and a second-order surface in the final region."""

from dataclasses import dataclass, replace
from itertools import combinations, compress

import numpy as np

from doetune.designs.second_order import composite
from doetune.space.coding import settle
from doetune.space.parameters import Floats
from doetune.strategies.paper.blocks import corners, replicates_within, run_blocks
from doetune.strategies.paper.ledger import Ledger
from doetune.strategies.paper.region import Region
from doetune.strategies.paper.script import Context, Script
from doetune.surfaces.box_search import MOST_COMBINATIONS, BoxSearch
from doetune.surfaces.regression.experiment import Experiment
from doetune.surfaces.regression.least_squares import Basis, Regression, t_limit

CONFIRMATION = 0.15
MOST_CROSSED = 25


@dataclass(frozen=True)
class SecondOrder:
    """The minimum of a quadratic surface wins, unless the design's best run clearly beats it."""

    def exploit(self, context: Context, region: Region, ledger: Ledger) -> Script[None]:
        """Spend the budget on one design, then any more on repeats of it, all in one fit."""
        rng, space = context.rng, region.space
        runs = max(context.budget - context.used, 1)
        rows = region.legal(_design(region, round(runs * (1 - CONFIRMATION)), rng), rng)
        configs, parts = region.configs(rows), []
        while True:
            replicates = max(
                replicates_within(context, round(runs * (1 - CONFIRMATION)), len(rows)), 1
            )
            parts.append((yield from run_blocks(context, configs, replicates, "exploitation")))
            firsts = np.cumsum([0, *(part.blocks.max() + 1 for part in parts)])
            found = replace(
                parts[0],
                rows=np.concatenate([part.rows for part in parts]),
                blocks=np.concatenate(
                    [p.blocks + at for p, at in zip(parts, firsts, strict=False)]
                ),
                costs=np.concatenate([part.costs for part in parts]),
            )
            experiment = Experiment(space, settle(space, rows)[found.rows], found.blocks)
            lowest = _lowest(region, _fit(experiment, found.costs), rng)
            rivals = [region.configs(lowest[None])[0], configs[found.best]]
            count = ledger.count(rivals[0]) + max((runs - replicates * len(rows)) // 2, 1)
            context.leader = rivals[1]
            yield from ledger.run(rivals, count := int(min(count, ledger.most)))
            gaps = ledger.costs(rivals[0], count) - ledger.costs(rivals[1], count)
            margin = t_limit(count - 1, 0.1) * gaps.std(ddof=1) / count**0.5 if count > 1 else 0
            context.leader = rivals[int(gaps.mean() > margin)]
            if context.history.deterministic:
                return
            runs = max(runs // 2, 2 * len(rows))


def _design(region: Region, runs: int, rng: np.random.Generator) -> Floats:
    """Face-centred, and repeated until the values of each choice that is still open are spread."""
    factors, rows = int(region.ranged.sum()), region.centre[None]
    if factors:
        rows = region.stretch(composite(corners(factors, runs, 2 * factors + 1), centre=1))
    rows = np.tile(rows, (max(map(len, region.levels.values()), default=1), 1))
    rows = np.tile(
        rows, (-(-2 * sum(len(own) - 1 for own in region.levels.values()) // len(rows)) or 1, 1)
    )
    dealt = np.arange(len(rows))
    for at, own in region.levels.items():
        if len(own) > 1:
            rows[:, at] = own[dealt * len(own) // len(rows)]
            dealt = rng.permutation(dealt)
    return rows


def _fit(experiment: Experiment, costs: Floats) -> Regression:
    """The quadratic, without its interactions where the runs cannot tell them apart."""
    varied = [name for name, levels in experiment.levels.items() if len(levels) > 1]
    numeric = set(compress(experiment.space, experiment.numeric))
    terms = [(name,) for name in varied] + [(name, name) for name in varied if name in numeric]
    plain = experiment.supported(replace(experiment.model([]), terms=((), *terms)))
    if len(plain.parts) <= 2 * MOST_CROSSED:
        basis = Basis(experiment, replace(plain, terms=(*plain.terms, *combinations(varied, 2))))
        if not basis.aliased and basis.freedom > 0:
            return Regression(basis, costs)
    return Regression(Basis(experiment, plain), costs)


def _lowest(region: Region, fit: Regression, rng: np.random.Generator) -> Floats:
    options, count = {}, 1
    for at, own in region.levels.items():
        count *= len(own)
        options[at] = own if count <= MOST_COMBINATIONS else region.centre[[at]]
    middle, spread = fit.values.mean(), np.ptp(fit.values) or 1

    def cost(coded: Floats) -> Floats:
        return np.asarray((fit.at(coded) - middle) / spread)

    lowest = BoxSearch(region.space, cost, region.low, region.high, options).search(rng)
    return np.asarray(region.legal(np.where(np.isnan(lowest), region.centre, lowest)[None], rng)[0])
