"""Running a design with instances as blocks."""

from dataclasses import dataclass

import numpy as np

from doetune.designs.fractions import best_fraction, fraction_sizes
from doetune.runs import Config, Phase, Proposal
from doetune.space.parameters import Floats
from doetune.strategies.paper.script import Context, Script
from doetune.surfaces.scores import Ints, group_means, percentiles, renumber

# A smaller fraction is taken where that gives this many replicates, each on another instance.
REPLICATES = 3


@dataclass(frozen=True)
class Results:
    """For each run its design `rows`, block and cost.

    `costs` are as the objective weighs them: over their block's mean magnitude if it is relative,
    and ranked within their block for the median. `plain` ones are as measured.
    """

    rows: Ints
    blocks: Ints
    costs: Floats
    plain: Floats

    @property
    def best(self) -> int:
        """The row with the lowest mean cost."""
        return int(group_means(self.costs, self.rows).argmin())


def corners(factors: int, runs: int, besides: int = 0) -> Floats:
    """The full factorial if `runs` replicate it well, else the best fraction that they do."""
    size = max(runs // REPLICATES - besides, fraction_sizes(factors)[0])
    return best_fraction(factors, size).matrix()


def replicates_within(context: Context, runs: int, size: int) -> int:
    history = context.history
    return min(runs // size, len(history.instances) if history.deterministic else runs)


def run_blocks(
    context: Context, configs: list[Config], replicates: int, phase: Phase
) -> Script[Results]:
    """Each setting once in each replicate, in random order and with a seed of its own.

    Replicates take the instances in turn, going on from where the last design stopped.
    """
    history, first = context.history, context.blocks
    context.blocks += replicates
    rows = np.concatenate([context.rng.permutation(len(configs)) for _ in range(replicates)])
    turns = np.repeat(np.arange(first, first + replicates), len(configs))
    instances = np.array(history.instances)[turns % len(history.instances)]
    calls = zip(rows.tolist(), instances.tolist(), strict=True)
    runs = yield [Proposal(configs[row], where, context.seed(), phase) for row, where in calls]
    plain, blocks = history.objective.costs(runs), renumber(instances)
    costs = history.objective.averaged(plain).copy()
    if history.objective.aggregate == "relative":
        sizes = group_means(np.abs(plain), blocks)
        costs /= np.where(sizes > 0, sizes, 1)[blocks]
    elif history.objective.aggregate == "median":
        for block in range(blocks.max() + 1):
            costs[blocks == block] = percentiles(plain[blocks == block])
    # A target that ignores its seed says nothing new when it is repeated.
    distinct = np.unique(np.column_stack([rows, blocks, plain]), axis=0, return_index=True)[1]
    kept = distinct if len(distinct) == len(configs) * (blocks.max() + 1) else np.arange(len(rows))
    return Results(rows[kept], blocks[kept], costs[kept], plain[kept])
