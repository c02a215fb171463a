"""The answers of a study. Each is computed from the stored runs when first asked for."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from doetune.errors import StoreError
from doetune.runs import Config
from doetune.space import Space
from doetune.strategies.base import observe
from doetune.study.planner import one_thread, recommend
from doetune.study.stored import StoredStudy
from doetune.study.validation import Gain, Pairs, measure_gain, pair_up
from doetune.surfaces.pooled import Observations
from doetune.surfaces.screening import Effect, screen

if TYPE_CHECKING:
    import pandas as pd

ALPHA = 0.05
MAX_SCREENED = 5000


class Result(StoredStudy):
    """What a study found: `best`, `gain`, `effects` and `runs`."""

    @cached_property
    def best(self) -> Config:
        """The recommended values of the active parameters."""
        if not any(run.ok for run in self.made):
            raise StoreError("No run of this study has succeeded yet, so it has no answer.")
        return dict(self.record.stages[-1].answer or recommend(self.record))

    @cached_property
    def pairs(self) -> Pairs:
        """The validation runs of the default and of the best settings, in pairs."""
        stages, default = self.record.stages, self.space.default
        # The default's runs that judged an earlier answer have no partner, and drop out.
        return pair_up(self.made, self.objective, default or {}, stages[-1].answer or {})

    @cached_property
    def gain(self) -> Gain | None:
        """The improvement of `best` over the default, or None without a default."""
        if self.space.default is None:
            return None
        unseen = any(each.role != "train" for each in self.record.setup.instances)
        gain = measure_gain(self.pairs, self.objective, unseen)
        if self.record.stages[-1].answer == self.space.default:
            return replace(gain, estimate=0.0, low=0.0, high=0.0)
        return replace(gain, exact=gain.exact or self.record.setup.deterministic)

    @cached_property
    def screening(self) -> Observations:
        """The runs whose settings did not depend on results."""
        runs = [run for run in self.made if run.call.phase == "screening" and not run.control]
        return observe(self.space, self.objective, runs[:MAX_SCREENED])

    @cached_property
    def ranking(self) -> dict[str, Effect]:
        """Each parameter's effect, the most important first."""
        with one_thread():
            effects = screen(self.space, self.screening)
        # A study that acted on tests of its own reports those.
        for name, own in self.record.state.trace.get("screening", {}).get("effects", {}).items():
            effects[name] = replace(effects[name], p=own["p"])
        order = sorted(effects, key=lambda name: (-effects[name].importance, effects[name].p))
        return {name: effects[name] for name in order}

    @cached_property
    def effects(self) -> "pd.DataFrame":
        """By parameter, the most important first: `importance`, `p` and `significant`."""
        import pandas as pd

        table = pd.DataFrame(map(vars, self.ranking.values()), index=list(self.ranking))
        return table.assign(significant=table["p"] < ALPHA).rename_axis("parameter")

    @cached_property
    def narrowed(self) -> Space:
        """The space that screening, and exploration if there was any, has narrowed."""
        from doetune.space.narrowing import narrowed

        trace = self.record.state.trace
        if not (ranges := trace.get("ranges") or trace.get("screening", {}).get("ranges")):
            raise StoreError(
                'This study has narrowed no ranges. That takes the strategy "screening", '
                '"exploration" or a "three-phase" one, run to the end of its screening.'
            )
        return narrowed(self.space, ranges)

    def summary(self) -> str:
        """The answer, the gain and the effects, as text."""
        from doetune.report.text import summary

        return summary(self)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report as one HTML file that needs no network, and return its path."""
        from doetune.report.page import write_report

        return write_report(self, Path(path))
