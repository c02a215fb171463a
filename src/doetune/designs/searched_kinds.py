"""The designs that take any number of runs and keep to any region: optimal and space-filling."""

from typing import Literal

import numpy as np

from doetune.designs.plan import Plan, Request, centre_runs
from doetune.designs.quality import Quality
from doetune.designs.space_filling import filling_design
from doetune.errors import SpecError
from doetune.space.coding import code_configs
from doetune.space.terms import polynomial
lazy from doetune.designs.optimal import optimal_design

SPARE_RUNS = 5
RUNS_PER_FACTOR = 10
MAX_FILLING_VALUES = 1_000_000


def optimal(request: Request) -> Plan:
    space = request.space
    if request.criterion not in (None, "D", "d", "I", "i"):
        raise SpecError(f'criterion must be "D" or "I", not {request.criterion!r}.')
    criterion: Literal["D", "I"] = "I" if request.criterion in ("I", "i") else "D"
    model = request.model or polynomial(space, "quadratic")
    centre = centre_runs(space, list(space), request.centre or 0)
    runs, existing = request.runs, request.existing
    if runs is None:
        known = 0 if existing is None else len(existing) - Quality(model, existing).residual_df
        runs = len(model.parts) - known + SPARE_RUNS + request.blocks - 1
        runs += -runs % request.blocks
    blocks = np.arange(runs) % request.blocks if request.blocks > 1 else None
    rows = optimal_design(
        model, runs, request.rng, criterion=criterion, existing=existing, blocks=blocks
    )
    note = f"It is the best that a search found by the {criterion} criterion."
    return Plan(rows, centre, ("quadratic",), blocks=blocks, notes=(note,))


def space_filling(request: Request) -> Plan:
    space = request.space
    factors, most = sum(each.count > 1 for each in space.values()), MAX_FILLING_VALUES // len(space)
    runs = request.runs or min(RUNS_PER_FACTOR * factors, most)
    if runs > most:
        raise SpecError(
            f"A space-filling design of {len(space)} factors has at most {most:,} runs, not "
            f"{runs:,}. Join several, each with its own seed."
        )
    points = filling_design(space, runs, request.blocks, request.rng)
    rows = code_configs(space, space.decode(points))
    centre = centre_runs(space, list(space), request.centre or 0)
    return Plan(rows, centre, ("linear",), blocks=np.arange(runs) % request.blocks)
