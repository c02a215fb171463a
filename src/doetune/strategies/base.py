"""What every strategy is given, and what it gives back."""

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
    """All that a strategy may know. It never holds a validation run or a test instance.

    Attributes
    ----------
    instances
        The training instances, in an order shuffled by the seed.
    proposed
        Every proposal of the search so far, finished or not.
    runs
        The runs whose outcomes may be used.
    budget
        The runs that the whole search may make, those proposed included.
    room
        The most runs that the next batch may hold.
    memo
        What the strategy left with its last batch: a hint, which may come from another release.
    """

    space: Space
    objective: Objective
    instances: Sequence[int]
    seed: int
    deterministic: bool
    proposed: Sequence[Proposal]
    runs: Sequence[Run]
    budget: int
    room: int
    memo: dict[str, Any]

    @cached_property
    def rng(self) -> np.random.Generator:
        """Random numbers that depend only on the seed and on the place in the study."""
        return np.random.default_rng([self.seed, len(self.proposed)])

    @cached_property
    def data(self) -> Observations:
        return observe(self.space, self.objective, self.runs)


def observe(space: Space, objective: Objective, runs: Sequence[Run]) -> Observations:
    """Finished runs as arrays."""
    return Observations(
        space.encode([run.call.config for run in runs]),
        np.array([run.call.instance for run in runs], dtype=np.intp),
        objective.costs(runs),
        np.array([run.failed for run in runs], dtype=bool),
    )


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1, MAX_SEED, endpoint=True))


def setting_key(config: Config) -> tuple[Any, ...]:
    """A config in a form that can be hashed."""
    return tuple(config.items())


@dataclass(frozen=True)
class Batch:
    """Runs to make, of which none means that no distinct run is left, and the best so far."""

    proposals: list[Proposal]
    leader: Config | None = None
    memo: dict[str, Any] = field(default_factory=dict)


class Strategy(Protocol):
    """A frozen dataclass of options whose answers depend on the history alone."""

    name: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def propose(self, history: History) -> Batch:
        """The next runs, at most `history.room` of them."""

    def recommend(self, history: History) -> Config:
        """The best settings, given a history with at least one success."""
