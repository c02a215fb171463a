"""Lenth's (1989) test of the effects of a two-level design, which needs no replicates."""

from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from doetune.space.parameters import Floats
from doetune.space.terms import MAX_COLUMNS, Polynomial
from doetune.surfaces.regression.experiment import Experiment

LEAST_EFFECTS = 3
MOST_RUNS = 1024


@dataclass(frozen=True)
class Lenth:
    """All the effects that a two-level design can tell apart, judged by the small ones among them.

    Attributes
    ----------
    effects
        By term: `effect`, `t`, `p`, and the `aliases` of up to two factors.
    pse
        The pseudo standard error of an effect.
    margin, simultaneous_margin
        The size that one idle effect, or any of them, passes with a chance of 5%.
    """

    effects: pd.DataFrame
    pse: float
    margin: float
    simultaneous_margin: float


def lenth(experiment: Experiment, values: Floats) -> Lenth | None:
    """The test on the corner runs, or None unless they are an orthogonal two-level design."""
    names = [name for name, levels in experiment.levels.items() if len(levels) > 1]
    coded = experiment.coded[:, [name in names for name in experiment.space]]
    corners = (np.abs(np.abs(coded) - 1) < 1e-6).all(axis=1)
    runs = int(corners.sum())
    linear = experiment.model(names)
    if not LEAST_EFFECTS < runs <= MOST_RUNS or len(linear.columns) != len(names) + 1:
        return None
    every = (*combinations(names, k) for k in range(len(names) + 1))
    model = Polynomial(experiment.space, tuple(islice(every, MAX_COLUMNS)), linear.seen)
    signs = np.rint(model.matrix(experiment.coded[corners]))
    blocks = experiment.blocks[corners] == np.arange(experiment.block_count)[:, None]
    free = ~(blocks @ signs).any(axis=0)
    aliases: dict[int, list[str]] = {}
    short = sum(len(term) <= 2 for term in model.terms)
    while free.any():
        overlaps = np.abs(signs[:, (column := int(free.argmax()))] @ signs)
        same = np.flatnonzero(overlaps[:short] == runs)
        aliases[column] = [model.columns[at] for at in same if at != column]
        if column <= len(names) and (overlaps[1 : len(names) + 1] % runs).any():
            return None
        free &= overlaps == 0
    if len(aliases) < LEAST_EFFECTS:
        return None
    effects = 2 * (values[corners] - values.mean()) @ signs[:, list(aliases)] / runs
    sizes, freedom = np.abs(effects), len(effects) / 3
    pse = 1.5 * np.median(sizes[sizes <= 2.5 * 1.5 * np.median(sizes) * (1 - 1e-12)])
    pse = max(float(pse), 1e-13 * float(np.abs(values).max())) or np.nan
    table = {
        "effect": effects,
        "t": effects / pse,
        "p": 2 * stdtr(freedom, -sizes / pse),
        "aliases": [", ".join(each) for each in aliases.values()],
    }
    one, any_of = stdtrit(freedom, [0.975, (1 + 0.95 ** (1 / len(effects))) / 2]) * pse
    index = pd.Index([model.columns[at] for at in aliases], name="term")
    return Lenth(pd.DataFrame(table, index=index), pse, float(one), float(any_of))
