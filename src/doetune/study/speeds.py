"""The hosts of a study as blocks, where times are compared."""

from collections.abc import Sequence

import numpy as np

from doetune.runs import Run
lazy from doetune.surfaces.hosts import slowness

# Runs of the search that count as one block, and the shortest time that says much of a host.
BLOCK, SHORTEST = 50, 1e-3


def host_factors(runs: Sequence[Run], response: str) -> dict[str, float]:
    """By host, how many times as long as on an average one its runs take. Empty for one host."""
    if len({run.outcome.host for run in runs if run.outcome and run.ok}) < 2:
        return {}
    rows = [
        (own, run.outcome.host, run.call.instance, _block(run))
        for run in runs
        if run.outcome and run.sound
        if (own := (run.call.cap if run.capped else run.outcome.responses.get(response)) or 0) > 0
    ]
    if not rows:
        return {}
    times, hosts, instances, blocks = map(np.array, zip(*rows, strict=True))
    names, numbers = np.unique(hosts, return_inverse=True)
    factors = slowness(np.maximum(times, SHORTEST), numbers, instances, blocks)
    return dict(zip(names.tolist(), factors.tolist(), strict=True))


def _block(run: Run) -> str:
    call = run.call
    return str(call.config if call.phase == "validation" else (call.phase, run.number // BLOCK))
