"""What every strategy is given, and what it gives back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from doetune.objective import Objective
from doetune.runs import MAX_SEED, Config, Proposal, Run
from doetune.space import Space
from doetune.surfaces.pooled import Observations


@dataclass(frozen=True)
class History:
    """All that a strategy may know. Validation runs and test instances are not for it.

    Attributes
    ----------
    instances
        The training instances, in an order shuffled by the seed.
    study, visible
        Every run so far, and the number below which outcomes may be used. `proposed` and `runs`
        are the search's part of them.
    budget
        The runs that the whole search may make, those proposed included.
    room
        The most runs that the next batch may hold.
    memo
        What the strategy left with its last batch: a hint, which may come from another release.
    start
        Settings that the user expects to be good.
    forecast
        Whether `budget` is only a forecast, of the runs that fit a budget in time.
    capping
        Whether a run can be cut off.
    scratch
        Where it may keep, while this process runs, what it could compute again.
    """

    space: Space
    objective: Objective
    instances: Sequence[int]
    seed: int
    deterministic: bool
    study: Sequence[Run]
    visible: int
    budget: int
    room: int
    memo: dict[str, Any]
    workers: int = 1
    start: Sequence[Config] = ()
    forecast: bool = False
    capping: bool = True
    scratch: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def proposed(self) -> list[Proposal]:
        """Every proposal of the search, finished or not."""
        return [run.proposal for run in self.study if run.proposal.phase != "validation"]

    @cached_property
    def runs(self) -> list[Run]:
        """The runs of the search whose outcomes may be used."""
        made = (run for run in self.study[: self.visible] if run.outcome and not run.control)
        return [run for run in made if run.proposal.phase != "validation"]

    @cached_property
    def rng(self) -> np.random.Generator:
        """Random numbers that depend only on the seed and on the place in the study."""
        return np.random.default_rng([self.seed, len(self.proposed)])

    @cached_property
    def wrong(self) -> set[tuple[Any, ...]]:
        """The keys of the settings that have given a wrong answer."""
        return {setting_key(run.call.config) for run in self.runs if run.wrong}

    @cached_property
    def data(self) -> Observations:
        return observe(self.space, self.objective, self.runs)


def observe(space: Space, objective: Objective, runs: Sequence[Run]) -> Observations:
    """Finished runs as arrays."""
    least = np.array([objective.least(run) for run in runs], dtype=float)
    return Observations(
        space.encode([run.call.config for run in runs]),
        np.array([run.call.instance for run in runs], dtype=np.intp),
        objective.averaged(objective.costs(runs)),
        np.array([run.failed for run in runs], dtype=bool),
        objective.averaged(least),
    )


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1, MAX_SEED, endpoint=True))


def runs_per_setting(budget: int) -> int:
    """For strategies that compare means on a fixed number of runs."""
    return min(20, max(1, round(math.sqrt(budget) / 3)))


def setting_key(config: Config) -> tuple[Any, ...]:
    """A config in a form that can be hashed."""
    return tuple(config.items())


@dataclass(frozen=True)
class Batch:
    """Runs to make, of which none means that no distinct run is left, and the best so far.

    `trace` holds the findings of the strategy's phases, fit for JSON.
    """

    proposals: list[Proposal]
    leader: Config | None = None
    memo: dict[str, Any] = field(default_factory=dict)
    trace: dict[str, Any] = field(default_factory=dict)


class Strategy(Protocol):
    """A frozen dataclass of options whose answers depend on the history alone.

    A `sequential` one is asked only when all its runs are finished.
    """

    sequential: ClassVar[bool]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def propose(self, history: History) -> Batch:
        """The next runs, at most `history.room` of them."""

    def recommend(self, history: History) -> Config:
        """The best settings, given a history with at least one success."""
