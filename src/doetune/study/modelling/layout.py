"""The designs of a model study, as coded rows of its factors."""

from dataclasses import replace
from typing import Any

import numpy as np

from doetune.designs.design import design
from doetune.designs.result import Design
from doetune.designs.tables import natural_table
from doetune.errors import SpecError
from doetune.space import Space
from doetune.space.parameters import Floats
from doetune.space.terms import polynomial
from doetune.study.modelling.options import Options

CENTRE_RUNS = 3
USUAL_REPLICATES = 3
# Runs beyond the model's coefficients, without which it has no intervals to speak of.
SPARE_RUNS = 5
RUNS_PER_COEFFICIENT = 5
SPREAD_SHARE = 0.4


def composite(factors: Space, options: Options, replicates: int, seed: int) -> Design:
    axial = "face-centred" if options.design == "face-centred" else None
    how: dict[str, Any] = {
        "replicates": replicates,
        "centre": CENTRE_RUNS,
        "axial": axial,
        "seed": seed,
    }
    return design(factors, "ccd", core="min-run-res5", **how)


def least_runs(factors: Space) -> int:
    return len(polynomial(factors, "quadratic").parts) + SPARE_RUNS


def budget_for(options: Options, designed: int) -> int:
    """The least budget that leaves `designed` runs beside the confirmation."""
    budget = designed + (options.confirmation or 0)
    while budget - options.confirming(budget) < designed:
        budget += 1
    return budget


def usual_budget(factors: Space, options: Options, seed: int) -> int:
    if options.screen:
        raise SpecError("Screening needs a budget. Give one, in runs.")
    if options.design == "optimal":
        return budget_for(options, RUNS_PER_COEFFICIENT * least_runs(factors))
    return budget_for(
        options, len(composite(factors, options, options.replicates or USUAL_REPLICATES, seed))
    )


def main_design(factors: Space, options: Options, room: int, spent: int, seed: int) -> Design:
    """The largest design of the chosen kind for `room` more runs, which confirmation shares."""
    runs, needed = room - options.confirming(room), least_runs(factors)
    if options.design != "optimal":
        once = len(found := composite(factors, options, options.replicates or 1, seed))
        if options.replicates is None and once < runs:
            step = len(composite(factors, options, 2, seed)) - once
            found = composite(factors, options, 1 + (runs - once) // step, seed)
        # A budget that just holds the design is spent on it, unless confirmation was asked for.
        if (needed := len(found)) <= room - (options.confirmation or 0):
            return found
    elif needed <= runs:
        return optimal(factors, runs, seed)
    raise SpecError(
        f"The design needs {needed:,} runs, so with confirmation the budget must be at least "
        f"{spent + budget_for(options, needed):,}. Raise it, or use fewer factors"
        f"{'' if options.screen else ', or screen them first'}."
    )


def optimal(factors: Space, runs: int, seed: int, made: Floats | None = None) -> Design:
    """Runs spread through the region, and the rest I-optimal for the quadratic.

    An optimal design alone has three levels, at which no quadratic can be seen to be wrong.
    """
    made = np.empty((0, len(factors))) if made is None else made
    spare = len(made) + runs - round(1.5 * least_runs(factors))
    spread = made[:0]
    if (count := min(round(SPREAD_SHARE * runs), spare)) > 0:
        spread = design(factors, "space-filling", runs=count, seed=seed + len(made)).rows
    existing = natural_table(factors, np.vstack([made, spread]))
    how: dict[str, Any] = {"model": "quadratic", "criterion": "I", "seed": seed}
    found = design(factors, "optimal", runs=runs - len(spread), existing=existing, **how)
    rows = np.random.default_rng(seed).permutation(np.vstack([found.rows, spread]))
    notes = (f"Of these, {len(spread):,} are spread evenly, to show any lack of fit.",)
    return replace(found, rows=rows, existing=made if len(made) else None, notes=notes)
