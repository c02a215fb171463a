"""Taking a run's outcome into the record, as good only if the objective can use it."""

import platform
from dataclasses import replace

import numpy as np
import scipy

from doetune.runs import Outcome, Run
from doetune.store.record import Record
from doetune.study.deviation import with_deviation
from doetune.study.planner import objective_of
from doetune.version import VERSION


def accept(record: Record, run: Run, outcome: Outcome) -> None:
    """The first good run also settles which response is tuned."""
    state, objective = record.state, record.setup.objective
    if outcome.ok:
        # Every run is asked, since the first may have lacked one of several responses.
        response = objective.response_of(outcome, state.response)
        state.response = state.response or response
        needed = [state.response, *(objective.goals or ())]
        if lacking := [name for name in needed if name not in outcome.responses]:
            message = f"The target gave no finite number for {lacking[0]!r}."
            outcome = replace(outcome, status="invalid", message=message)
        else:
            outcome = with_deviation(outcome, record.setup, run.call.instance, state.response)
    outcome = _with_log(outcome, record)
    run.outcome = replace(outcome, output="" if outcome.ok else outcome.output)


def note_software(record: Record) -> None:
    """Other versions may round otherwise, and then propose other runs."""
    now = (
        f"doetune {VERSION}, Python {platform.python_version()}, "
        f"NumPy {np.__version__}, SciPy {scipy.__version__}"
    )
    record.state.software = list(dict.fromkeys([*record.state.software, now]))


def _with_log(outcome: Outcome, record: Record) -> Outcome:
    """A good run, unless a geometric mean cannot take its response."""
    if outcome.ok and record.setup.objective.aggregate == "geometric":
        objective = objective_of(record)
        value = objective.sign * objective.cost_of(outcome.responses[objective.response or ""])
        if value + objective.shift <= 0:
            message = f"A geometric mean cannot take {value:g}. Set shift above {-value + 0:g}."
            return replace(outcome, status="invalid", message=message)
    return outcome
