"""What the results of every kind of study share: the runs, as a table."""

from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from doetune.runs import TIME_RESPONSES
from doetune.shown import Reported
from doetune.store.record import Record
from doetune.study.planner import levelled_objective


class StoredStudy(Reported):
    def __init__(self, record: Record) -> None:
        self.record = record
        self.space = record.setup.space
        self.objective = levelled_objective(record)
        self.made = [run for run in record.runs if run.outcome]
        self.searched = [run for run in self.made if run.call.phase != "validation"]

    @property
    def answered(self) -> bool:
        """Whether a run has succeeded that an answer can rest on."""
        return any(run.ok for run in self.searched)

    @property
    def finished(self) -> bool:
        """Whether the study has used its budget."""
        return self.record.stages[-1].finished

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        """The table of runs as plain lists, with None for what is inactive or missing."""
        runs, setup = self.made, self.record.setup
        outcomes = [run.outcome for run in runs if run.outcome]
        costs = self.objective.costs(runs) if self.record.state.response else np.zeros(0)
        about: dict[str, list[Any]] = {
            "instance": [setup.instance_name(run.call) for run in runs],
            "seed": [run.call.seed for run in runs],
            "phase": [run.call.phase for run in runs],
            "status": [outcome.status for outcome in outcomes],
        }
        for name in (setup.model or {}).get("features", {}).get("parameters", ()):
            own = [setup.features_of(run.call).get(name) for run in runs]
            about[f"{name} (feature)" if name in about else name] = own
        extra: dict[str, list[Any]] = {
            "objective": (self.objective.sign * costs).tolist() or [None] * len(runs),
            "stage": [run.stage + 1 for run in runs],
            "control": [run.control is not None for run in runs],
            "host": [outcome.host for outcome in outcomes],
            "message": [outcome.message for outcome in outcomes],
            "output": [outcome.output for outcome in outcomes],
        }
        if setup.model or self.objective.goals:
            del extra["objective"]
        seen = [name for outcome in outcomes for name in outcome.responses]
        names = dict.fromkeys([self.objective.response or "", *seen])
        responses = {
            f"{name} (response)" if name in about else name: [
                outcome.responses.get(name) for outcome in outcomes
            ]
            for name in sorted(names, key=TIME_RESPONSES.__contains__)
        }
        parameters = {
            f"{name} (parameter)" if name in about | responses else name: [
                run.call.config.get(name) for run in runs
            ]
            for name in self.space
        }
        table = parameters | about | responses
        return table | {f"{n} (run)" if n in table else n: values for n, values in extra.items()}

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run: parameters, `instance`, `seed`, `phase`, `status`, responses."""
        return pd.DataFrame(self.columns, index=pd.Index([r.number for r in self.made], name="run"))
