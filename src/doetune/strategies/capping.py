"""When time is tuned: how long a run may take before it is hopeless."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from doetune.runs import Proposal
from doetune.strategies.base import History

# Starting a process takes about this long, so a shorter cap would measure only that.
LEAST_CAP = 0.01
# A cap is a multiple of a quantile of the latest times on the instance. Most random settings are
# hopeless, while most later ones are rivals, whose slow runs count towards their mean.
SCREENING, LATER = (2.5, 0.25), (4.0, 0.5)
LATEST = 9
# Until a run has ended on an instance, its cap is this multiple of the highest.
UNKNOWN = 4.0
# One in so many later runs has no cap, to show what the runs that are cut off would have cost.
UNCAPPED = 4


def binding(cap: float | None, timeout: float | None) -> float | None:
    """The cap, unless the timeout comes first."""
    return max(cap, LEAST_CAP) if cap and cap < (timeout or 1e9) else None


def may_cap(history: History) -> bool:
    timed = history.capping and history.objective.timed and not history.objective.goals
    return timed and not any(run.own_clock for run in history.runs)


def with_caps(history: History, proposals: list[Proposal]) -> list[Proposal]:
    """The proposals with caps, which do not depend on their settings.

    A run that was cut off counts as its cap, so caps that are too low soon grow.
    """
    solved = {run.call.instance for run in history.runs if run.ok}
    if not (solved and may_cap(history)):
        return proposals
    objective, times = history.objective, defaultdict(list)
    for run in history.runs:
        if run.sound or run.timed_out:
            times[run.call.instance].append(np.fmax(objective.measured(run), objective.least(run)))
    caps = {
        rule: {at: rule[0] * np.quantile(own[-LATEST:], rule[1]) for at, own in times.items()}
        for rule in (SCREENING, LATER)
    }

    def capped(number: int, proposal: Proposal) -> Proposal:
        screening = proposal.phase == "screening"
        if not screening and number % UNCAPPED == 0:
            return proposal
        known = caps[SCREENING if screening else LATER]
        cap = known[at] if (at := proposal.instance) in solved else UNKNOWN * max(known.values())
        return replace(proposal, cap=binding(float(cap), objective.time_limit))

    return [capped(*each) for each in enumerate(proposals, start=len(history.proposed))]
