"""Each instance's level and spread, which put the costs of all instances on one scale."""

from dataclasses import dataclass

import numpy as np

from doetune.space.parameters import Floats
from doetune.surfaces.scores import Ints, group_means

STUDENT_DF = 4


@dataclass(frozen=True)
class Scaling:
    """cost = level + spread * common, with one level and one spread for each instance."""

    levels: Floats
    spreads: Floats

    def common(self, costs: Floats, instances: Ints) -> Floats:
        return (costs - self.levels[instances]) / self.spreads[instances]


def first_scaling(costs: Floats, instances: Ints) -> Scaling:
    """Medians and typical deviations: right when all instances have seen like settings."""
    groups = [costs[instances == instance] for instance in range(instances.max() + 1)]
    levels = np.array([np.median(group) for group in groups])
    gaps = [np.abs(group - level) for group, level in zip(groups, levels, strict=True)]
    spreads = np.array([np.median(gap[gap > 0]) if gap.any() else 0.0 for gap in gaps])
    information = np.array([float(np.count_nonzero(gap)) for gap in gaps])
    return Scaling(levels, _shrink(spreads, information, levels))


def refit_scaling(
    scaling: Scaling, costs: Floats, instances: Ints, expected: Floats, deviation: Floats
) -> Scaling:
    """The scaling under which each run's common cost best matches what a model expects of it.

    This holds whatever settings each instance has seen. It is one step towards the maximum of a
    Student's t likelihood, so that a disaster does not stretch its instance.
    """
    common = scaling.common(costs, instances)
    miss = (common - expected) / deviation
    usual = np.array([np.median(miss[instances == each]) for each in range(len(scaling.levels))])
    miss = np.clip(miss - usual[instances], -1e6, 1e6)
    weights = (STUDENT_DF + 1) / (STUDENT_DF + miss**2) / deviation**2
    mass = group_means(weights, instances)
    seen, due = (group_means(weights * each, instances) / mass for each in (common, expected))
    seen_gap, due_gap = common - seen[instances], expected - due[instances]
    squares = np.bincount(instances, weights * seen_gap**2)
    products = np.bincount(instances, weights * seen_gap * due_gap)
    freedom = np.bincount(instances) - 1
    known = (freedom > 0) & (squares > 1e-12)
    root = np.sqrt(products**2 + 4 * squares * freedom)
    # The stretch s solves freedom * s^2 + products * s = squares.
    stretch = np.where(known, 2 * squares / np.where(known, root + products, 1), 1)
    information = np.where(known, squares / stretch**2 + freedom, 0) / 2
    anchor = scaling.levels + scaling.spreads * seen
    spreads = _shrink(scaling.spreads * stretch, information, anchor - scaling.spreads * due)
    # Only ratios of spreads matter, and their common factor must not drift from step to step.
    drift = np.exp(np.log(spreads / scaling.spreads).mean())
    return Scaling(anchor - spreads * due, spreads / drift)


def _shrink(spreads: Floats, information: Floats, levels: Floats) -> Floats:
    """Pull each spread towards a power law in the level, as far as its own evidence is weak.

    `information` is the inverse variance of each log spread. The scatter about the law is chosen by
    likelihood (empirical Bayes), and the power has a prior around proportionality.
    """
    known = information > 0
    sizes = np.abs(levels)
    if not known.any():
        return np.where(sizes > 0, sizes, 1.0)
    logs = np.log(np.where(known, spreads, 1))
    one_sign = (levels > 0).all() or (levels < 0).all()
    size = np.log(sizes) if one_sign else np.zeros(len(levels))
    fits = []
    for scatter in np.geomspace(0.03, 4, 12) ** 2:
        weights = information / (1 + information * scatter)
        across = size - np.average(size, weights=weights)
        along = logs - np.average(logs, weights=weights)
        power = (weights @ (across * along) + 2) / (weights @ across**2 + 2)
        miss = along - power * across
        loss = weights @ miss**2 - np.log(weights[known]).sum() + np.log(weights.sum())
        # The small reward for scatter keeps a few instances from being taken as exactly lawful.
        fits.append((loss - np.log(scatter) / 2, logs - miss * (1 - weights * scatter)))
    return np.asarray(np.exp(min(fits, key=lambda fit: fit[0])[1]))
