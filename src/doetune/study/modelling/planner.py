"""What a model study runs: screening on request, a design, and confirmation."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from doetune.designs.space_filling import screening_design
from doetune.errors import SpecError
from doetune.runs import Config, Phase, Proposal, Run
from doetune.space import Choice
from doetune.space.coding import code_configs, settle, to_configs, to_points
from doetune.space.narrowing import narrowed
from doetune.space.parameters import Floats
from doetune.store.record import Budget, Record, Round, Stage
from doetune.strategies.base import draw_seed
from doetune.study.modelling import layout, placement
from doetune.study.modelling.factors import (
    coded_runs,
    features_of,
    joined,
    response_names,
    response_values,
)
from doetune.study.modelling.options import Options
from doetune.study.planner import one_thread
from doetune.surfaces.pooled import Observations
from doetune.surfaces.screening import screen
from doetune.text import some

SCREENING = 0.25
# The chance that an idle factor stays. It is high, since dropping a real one costs far more.
KEEP_IDLE = 0.1


class ModelPlanner:
    """Adds all the runs that the budget has room for at once; only screening is waited for."""

    out_of_time = False

    def __init__(
        self, record: Record, budget: Budget, workers: int, tell: Callable[[str], None]
    ) -> None:
        self.record, self.tell, self.workers = record, tell, workers
        self.options = Options(**record.setup.strategy["options"])
        self.features = features_of(record.setup)
        self.factors = joined(record.setup.space, self.features)
        stages = record.stages
        if not stages or (stages[-1].finished and (budget.runs or 0) > len(record.runs)):
            stages.append(Stage(len(record.runs), budget))
        self.stage = stages[-1]
        if not self.stage.finished:
            self.stage.budget = budget

    def total(self, finished: int) -> int:
        return self.stage.budget.runs or 0

    limit = total

    def extend(self, finished: int) -> list[Run]:
        record, count = self.record, len(self.record.runs)
        room, rng = self.total(finished) - count, np.random.default_rng([record.setup.seed, count])
        if room <= 0 or finished < count or (count and not any(run.ok for run in record.runs)):
            self.stage.finished = (
                room <= 0 and finished == count and record.state.response is not None
            )
            return []
        with one_thread():
            if self.options.screen and not count:
                proposals = self._screening(room, rng)
            else:
                proposals = self._design(room, rng)
                proposals += self._confirmation(room - len(proposals), rng)
        record.rounds.append(Round(count, None, {}))
        return record.add(proposals)

    def _screening(self, room: int, rng: np.random.Generator) -> list[Proposal]:
        runs = max(round(SCREENING * room), 3 * len(self.factors) + 10)
        if 2 * runs > room:
            raise SpecError(f"With screening, the budget must be at least {2 * runs:,}. Raise it.")
        points = screening_design(self.factors, runs, 1, rng)
        rows = code_configs(self.factors, self.factors.decode(points))
        return self._proposals(rows, "screening", rng, each=1)

    def _dropped(self) -> Config:
        """The factors that moved no response, each with the value that it is held at."""
        setup, factors = self.record.setup, self.factors
        runs = [r for r in self.record.runs if r.call.phase == "screening" and not r.control]
        points = to_points(factors, coded_runs(setup, factors, runs))
        kept = set()
        failed = np.array([run.failed for run in runs], dtype=float)
        columns = [response_values(runs, name) for name in response_names(setup, runs)]
        columns += [failed] * bool(failed.any())
        level = KEEP_IDLE / len(columns)
        for values in columns:
            known, nothing = ~np.isnan(values), np.zeros(len(runs), dtype=np.intp)
            data = Observations(
                points, nothing, values, nothing > 0, np.full(len(runs), np.nan)
            ).take(known)
            if known.any() and np.ptp(data.costs):
                kept |= {n for n, effect in screen(factors, data).items() if not effect.p > level}
        middle = to_configs(factors, np.nan_to_num(settle(factors, np.zeros((1, len(factors))))))[0]
        ruled = factors.ruled | {name for name in factors if factors.dependants(name) & kept}
        return {
            name: each.default if each.has_default else middle[name]  # type: ignore[misc]
            for name, each in factors.items()
            if kept and name not in kept | ruled and each.count > 1
        }

    def _design(self, room: int, rng: np.random.Generator) -> list[Proposal]:
        record, trace, seed = self.record, self.record.state.trace, self.record.setup.seed
        made = [run for run in record.runs if run.call.phase == "exploration" and run.ok]
        if self.options.screen and not made:
            trace["dropped"] = self._dropped()
            self.tell(f"Screening dropped: {some(trace['dropped'], 30) or 'nothing'}.")
        varied = self.factors
        if dropped := trace.get("dropped", {}):
            ends = {
                n: [v] * (1 if isinstance(varied[n], Choice) else 2) for n, v in dropped.items()
            }
            varied = narrowed(varied, ends)
        runs = room - self.options.confirming(room)
        if not made:
            found = layout.main_design(varied, self.options, room, len(record.runs), seed)
        elif runs:
            configs = [run.call.config | record.setup.features_of(run.call) for run in made]
            held = [each | dropped for each in configs]
            found = layout.optimal(varied, runs, seed, code_configs(varied, held))
        else:
            return []
        trace["design"] = found.summary()
        self.tell(trace["design"])
        rows = code_configs(self.factors, to_configs(varied, found.rows))
        if found.kind == "optimal":
            own = rows[:, len(record.setup.space) :]
            own[:] = placement.on_levels(self.features, own)
        return self._proposals(rows, "exploration", rng, self.options.runs_per_instance)

    def _confirmation(self, runs: int, rng: np.random.Generator) -> list[Proposal]:
        """Random settings on instances that the design has not seen, each run a few times."""
        setup, repeats = self.record.setup, self.options.repeats
        points = self.factors.sample(-(-runs // repeats), rng)
        rows = code_configs(self.factors, self.factors.decode(points))
        calls = self._proposals(rows, "validation", rng, each=1)
        if unseen := [at for at, each in enumerate(setup.instances) if each.role != "train"]:
            # Beside a generator, the user's own instances take every second setting.
            places = range(len(calls))[:: 2 if calls and calls[0].generated else 1]
            for at, instance in zip(
                places, np.resize(rng.permutation(unseen), len(places)), strict=True
            ):
                calls[at] = Proposal(calls[at].config, int(instance), 0, "validation")
        order = rng.permutation(np.repeat(np.arange(len(calls)), repeats)[:runs])
        return [replace(calls[at], seed=draw_seed(rng)) for at in order]

    def _proposals(
        self, rows: Floats, phase: Phase, rng: np.random.Generator, each: int | None
    ) -> list[Proposal]:
        setup = self.record.setup
        configs, own = (
            to_configs(setup.space, rows[:, : len(setup.space)]),
            rows[:, len(setup.space) :],
        )
        places: list[tuple[int, Any]]
        if setup.instances[0].features is None:
            salt = [setup.seed, len(self.record.runs), phase == "validation"]
            places = [(0, made) for made in placement.generated_for(self.features, own, each, salt)]
        else:
            train = {
                at: i.features or {} for at, i in enumerate(setup.instances) if i.role == "train"
            }
            places = [(at, None) for at in placement.nearest_for(self.features, own, train, rng)]
        return [
            Proposal(config, instance, draw_seed(rng), phase, None, generated)
            for config, (instance, generated) in zip(configs, places, strict=True)
        ]
