"""Fresh paired runs of the answer and the default, and the gain that they show."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from doetune.goals import Direction, desirability
from doetune.objective import Objective
from doetune.runs import Config, Proposal, Run
from doetune.space.parameters import Floats
from doetune.store.record import Setup
from doetune.strategies.base import draw_seed
from doetune.surfaces.intervals import bootstrap_interval, mean_interval, median_interval
from doetune.surfaces.scores import Ints, group_means, renumber

type Scope = Literal["new instances", "these test instances only", "these instances only"]

# Fewer judging instances than this say too little of how instances differ.
GENERALISE_FROM = 5


@dataclass(frozen=True)
class Gain:
    """The improvement of the answer over the default, in the objective's units.

    Attributes
    ----------
    estimate, low, high
        Positive is better. The 95% interval is unbounded when the runs cannot support one, and the
        estimate is NaN when there are no pairs.
    significant
        Whether the whole interval shows a gain.
    scope
        The instances that the interval speaks for.
    default, tuned
        The objective under each setting, in the paired runs.
    default_failures, tuned_failures
        The share of those runs that failed.
    wins
        The number of `instances` on which the answer was better.
    exact
        Whether repeats with other seeds all gave the same responses.
    """

    estimate: float
    low: float
    high: float
    significant: bool
    scope: Scope
    pairs: int = 0
    instances: int = 0
    wins: int = 0
    default: float = math.nan
    tuned: float = math.nan
    default_failures: float = math.nan
    tuned_failures: float = math.nan
    exact: bool = False


@dataclass(frozen=True)
class Pairs:
    """The costs of runs that share an instance and a seed, and which of them failed."""

    instances: Ints
    default: Floats
    tuned: Floats
    default_failed: Floats
    tuned_failed: Floats


def judges(setup: Setup) -> list[int]:
    """The instances that validation runs on, in the order in which it takes them."""
    unseen = [at for at, each in enumerate(setup.instances) if each.role != "train"]
    rng = np.random.default_rng([setup.seed, 0, 3])
    order = unseen or list(range(len(setup.instances)))
    return [order[at] for at in rng.permutation(len(order))]


def validation_runs(setup: Setup, budget: int) -> int:
    """30 pairs or a tenth of the budget, whichever is more, but never over a fifth."""
    if setup.space.default is None:
        return 0
    pairs = min(max(30, budget // 20), budget // 10)
    return 2 * (min(pairs, len(judges(setup))) if setup.deterministic else pairs)


def propose_validation(
    setup: Setup, answer: Config, earlier: Sequence[Run], first: int, count: int
) -> list[Proposal]:
    """Up to `count` runs, numbered from `first`, that go on from the answer's `earlier` ones."""
    default, instances = setup.space.default, judges(setup)
    assert default is not None
    settings = [default] if answer == default else [default, answer]
    rng = np.random.default_rng([setup.seed, first, 4])
    proposals: list[Proposal] = []
    turn = len(earlier) // len(settings)
    while len(proposals) < count and not (setup.deterministic and turn >= len(instances)):
        instance, seed = instances[turn % len(instances)], draw_seed(rng)
        # Each setting goes first equally often, since a first run may warm a cache for the second.
        flip = (turn % len(instances) + turn // len(instances)) % 2
        ordered = settings[::-1] if flip else settings
        proposals += [Proposal(config, instance, seed, "validation") for config in ordered]
        turn += 1
    return proposals[:count]


def pair_up(runs: Sequence[Run], objective: Objective, default: Config, answer: Config) -> Pairs:
    """The complete pairs among the validation runs in `runs`, which are all finished."""
    costs = objective.costs(runs)
    sides: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    for row, run in enumerate(runs):
        if run.call.phase == "validation" and run.control is None:
            for side, config in enumerate((default, answer)):
                if run.call.config == config:
                    sides[run.call.instance, run.call.seed][side] = row
    whole = [(key[0], rows[0], rows[1]) for key, rows in sides.items() if len(rows) == 2]
    instances, before, after = np.array(whole, dtype=np.intp).reshape(-1, 3).T
    failed = np.array([run.failed for run in runs], dtype=float)
    return Pairs(instances, costs[before], costs[after], failed[before], failed[after])


def measure_gain(pairs: Pairs, objective: Objective, unseen: bool) -> Gain:
    """The gain in the pairs. `unseen` says that their instances took no part in the search."""
    instances = renumber(pairs.instances)
    count = len(np.unique(instances))
    scope: Scope = "these instances only"
    if unseen:
        scope = "new instances" if count >= GENERALISE_FROM else "these test instances only"
    if not count:
        return Gain(math.nan, -math.inf, math.inf, False, scope)
    default, tuned = pairs.default, pairs.tuned
    # Differences of the size of rounding errors are none.
    tuned = np.where(np.isclose(default, tuned, rtol=1e-14, atol=0), default, tuned)
    distinct = len(np.unique(np.column_stack([instances, default, tuned]), axis=0))
    exact = distinct == count < len(instances)
    units = _units(instances, scope, exact)
    if objective.aggregate == "median":
        before, after = float(np.median(default)), float(np.median(tuned))
        low, high = median_interval(default, tuned, units)
    else:
        before, after, low, high = _compare_means(default, tuned, instances, units, objective)
    return Gain(
        before - after,
        min(low, before - after),
        max(high, before - after),
        bool(min(low, before - after) > 0),
        scope,
        len(instances),
        count,
        int((group_means(default - tuned, instances) > 0).sum()),
        objective.sign * before,
        objective.sign * after,
        float(pairs.default_failed.mean()),
        float(pairs.tuned_failed.mean()),
        exact,
    )


def desirability_gain(
    pairs: Mapping[str, Pairs], gains: Mapping[str, Gain], goals: Mapping[str, Direction]
) -> Gain:
    """The gain in the desirability of several responses' means, given the gain in each."""
    first = next(iter(gains.values()))
    if not first.pairs:
        return first
    instances = renumber(next(iter(pairs.values())).instances)
    shares = 1 / np.bincount(instances)[instances]
    weights = np.array([goal.weight for goal in goals.values()], dtype=float)
    sides = [
        goal.sign * np.array([pairs[name].default, pairs[name].tuned])
        for name, goal in goals.items()
    ]

    def both(times: Ints) -> Floats:
        means = (side @ (times * shares) / (times @ shares) for side in sides)
        ramps = [goal.ramp(mean) for goal, mean in zip(goals.values(), means, strict=True)]
        return desirability(np.array(ramps), weights)

    def gap(times: Ints) -> float:
        return float(np.diff(both(times))[0])

    exact = all(each.exact for each in gains.values())
    before, after = both(np.ones(len(instances), dtype=np.intp)).tolist()
    low, high = bootstrap_interval(gap, _units(instances, first.scope, exact))
    low, high = min(low, after - before), max(high, after - before)
    wins = sum(gap((instances == each).astype(np.intp)) > 0 for each in range(first.instances))
    figures: dict[str, Any] = {"estimate": after - before, "low": low, "high": high, "wins": wins}
    return replace(first, significant=low > 0, default=before, tuned=after, exact=exact, **figures)


def _units(instances: Ints, scope: Scope, exact: bool) -> Ints:
    """The unit of evidence is the instance, unless the claim is about these and seeds matter."""
    return instances if scope == "new instances" or exact else np.arange(len(instances))


def _compare_means(
    default: Floats, tuned: Floats, instances: Ints, units: Ints, objective: Objective
) -> tuple[float, float, float, float]:
    """Both objectives, and the interval of their difference. Instances weigh the same."""
    repeats = np.bincount(instances)
    weights = np.bincount(units)[units] / repeats[instances] * (units.max() + 1) / len(repeats)
    if objective.aggregate == "relative":
        # Dividing by the default's runs alone would count their noise against the answer, and
        # dividing by the plain mean of both sides would hide a disaster.
        first, second = (group_means(np.abs(side), instances) ** 0.5 for side in (default, tuned))
        sizes = np.where(first * second > 0, first * second, (first**2 + second**2) / 2)[instances]
        weights = weights / np.where(sizes > 0, sizes, 1)
        weights /= group_means(weights * np.abs(default), units).mean() or 1
    sides = np.split(objective.averaged(np.concatenate([default, tuned])), 2)
    before, after = (group_means(weights * side, units) for side in sides)
    if objective.aggregate == "geometric":
        before, after = (_from_logs(side, objective) for side in (before, after))
    differences = before - after
    if objective.aggregate == "relative":
        # The delta method for a ratio: the divisor is an estimate too.
        scale = group_means(weights * np.abs(default), units)
        differences = differences - differences.mean() * (scale - scale.mean())
    low, high = mean_interval(differences, np.abs(before) + np.abs(after))
    return float(before.mean()), float(after.mean()), low, high


def _from_logs(logs: Floats, objective: Objective) -> Floats:
    """Values whose mean is the shifted geometric mean, and which vary as it does (delta method)."""
    mean = objective.natural(float(logs.mean()))
    return np.asarray(mean + (objective.sign * mean + objective.shift) * (logs - logs.mean()))
