"""The default strategy: screen, explore and exploit, with every run feeding one model."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from doetune.checks import finite, whole
from doetune.designs.space_filling import screening_design
from doetune.errors import SpecError
from doetune.runs import Config, Phase
from doetune.strategies.allocation import Allocation
from doetune.strategies.base import Batch, History, setting_key
from doetune.strategies.beliefs import RECENT, believe
from doetune.strategies.candidates import choose_runs, minima, neighbours
from doetune.strategies.capping import may_cap, with_caps
from doetune.strategies.changes import cheapest, simplified
from doetune.strategies.tournament import overrule
from doetune.surfaces.pooled import PooledSurface

MAX_SCREENING = 2000
MAX_ROUND = 500
EXPLOITATION = 0.15
# The share of the search that goes to starting settings, and the step around them, in ranges.
WARM_UP, WARM_STEP = 0.15, 0.12


@dataclass(frozen=True)
class Adaptive:
    """A designed experiment, then rounds of runs placed by a model of all the runs so far.

    Parameters
    ----------
    screening
        The share of the search that goes to the designed experiment.
    rounds
        How often, roughly, the model is refitted in the rest.
    """

    sequential: ClassVar[bool] = False
    screening: float = 0.28
    rounds: int = 16

    def __post_init__(self) -> None:
        whole(self.rounds, "rounds", least=1)
        if not 0 < finite(self.screening, "screening") <= 1:
            raise SpecError(f"screening is a share above 0 and up to 1, not {self.screening}.")

    def propose(self, history: History) -> Batch:
        planned = min(math.ceil(self.screening * history.budget), MAX_SCREENING)
        planned = max(planned, min(history.budget // 2, 2 * len(history.space) + 4))
        lacking = planned - sum(each.phase == "screening" for each in history.proposed)
        size = min(max(math.ceil((history.budget - planned) / self.rounds), 2), MAX_ROUND)
        allocation = Allocation(history)
        if history.start:
            _warm_up(history, allocation, planned)
        # A budget in time moves the plan at every batch, which is no reason to go back.
        screened = lacking <= planned / 10 or (history.forecast and history.memo)
        if not (screened or allocation.proposals):
            # Caps come from earlier runs, so a design that has them is run in growing parts.
            part = max(len(history.proposed) // 2, 4 * history.workers)
            count = min(lacking, history.room, part if may_cap(history) else lacking)
            _screen(history, allocation, count, planned)
        if allocation.proposals:
            return Batch(with_caps(history, allocation.proposals), None, history.memo)

        beliefs, count = believe(history), min(size, history.room)
        if beliefs.surfaces:
            _round(history, allocation, beliefs.surfaces, count)
        else:
            _screen(history, allocation, count, len(history.proposed) + count)
        if not allocation.proposals:
            _fill(history, allocation, count)
        leader = _best_tried(history, beliefs.surfaces) if beliefs.surfaces else None
        return Batch(with_caps(history, allocation.proposals), leader, beliefs.memo)

    def recommend(self, history: History) -> Config:
        surfaces = believe(history).surfaces
        best = _best_tried(history, surfaces)
        if not surfaces or history.objective.goals:
            return best
        return overrule(history, best, surfaces[0].hazard)


def _blocks(history: History, planned: int) -> list[int]:
    """The instances of a design of `planned` runs, with about eight runs to each."""
    return list(history.instances[: max(planned // 8, min(planned // 4, 4), 1)])


def _warm_up(history: History, allocation: Allocation, planned: int) -> None:
    """Run the starting settings that are still untried, and others around them."""
    space, blocks = history.space, _blocks(history, planned)
    tried = {setting_key(each.config) for each in history.proposed}
    if starts := [each for each in history.start if setting_key(each) not in tried]:
        count = max(min(round(WARM_UP * history.budget), MAX_ROUND) - len(starts), 0)
        parents = space.encode(starts)[np.arange(count) % len(starts)]
        around = space.decode(neighbours(space, 1.0, parents, WARM_STEP, history.rng))
        for row, config in enumerate((starts + around)[: history.room]):
            turn = row % len(blocks)
            allocation.add(config, blocks[turn:] + blocks[:turn], "exploration")


def _screen(history: History, allocation: Allocation, count: int, planned: int) -> None:
    """Add `count` runs of a design of `planned` runs."""
    blocks = _blocks(history, planned)
    points = screening_design(history.space, count, len(blocks), history.rng)
    for row, config in enumerate(history.space.decode(points), start=len(history.proposed)):
        allocation.add(config, [blocks[row % len(blocks)]], "screening")


def _round(
    history: History, allocation: Allocation, surfaces: list[PooledSurface], count: int
) -> None:
    space, rng = history.space, history.rng
    left = history.budget - len(history.proposed)
    # The last few runs are a round of their own, so that the model's last optimum gets tried.
    if left == count > max(4, history.budget // 50):
        count -= count // 5
    late = left <= max(EXPLOITATION * history.budget, count)
    phase: Phase = "exploitation" if late else "exploration"
    tried = history.data.points[~history.data.failed]
    centres = np.vstack([minima(surface, tried, rng) for surface in surfaces])
    centres = centres[np.argsort(surfaces[0].cost(centres), kind="stable")]
    bold = 0 if late else 0.4 * left / history.budget
    leaders = centres[:1]
    if late and space.default is not None:
        leaders = np.vstack([simplified(surfaces, centres[0]), leaders])[:count]
    # Each response has its turn to say where it is most in doubt.
    turns = np.bincount(
        (len(history.proposed) + np.arange(count - len(leaders))) % len(surfaces),
        minlength=len(surfaces),
    )
    chosen = [
        choose_runs(own, centres, n, bold, rng)
        for own, n in zip(surfaces, turns.tolist(), strict=True)
    ]
    weights = {
        instance: sum(own.weights.get(instance, 0) for own in surfaces) / len(surfaces)
        for instance in history.instances
    }
    allocation.add_weighted(space.decode(np.vstack([leaders, *chosen])), weights, phase)


def _fill(history: History, allocation: Allocation, count: int) -> None:
    """Add runs that are still distinct, when all that the model asks for have been made."""
    space = history.space
    tried = [each.config for each in history.proposed]
    for config in space.decode(space.sample(20 * count + 1000, history.rng)) + tried:
        if len(allocation.proposals) < count:
            allocation.add(config, list(history.instances), "exploration")


def _best_tried(history: History, surfaces: list[PooledSurface]) -> Config:
    """Of the settings that are known to run, those with the lowest cost by the model.

    The model's own minimum is run in every round, so little is lost, and a setting just inside a
    failing region cannot be the answer.
    """
    working = [row for row, run in enumerate(history.runs) if run.ok]
    configs = [run.call.config for run in history.runs]
    wrong = history.wrong
    rows = [row for row in working if not (wrong and setting_key(configs[row]) in wrong)] or working
    rows = rows[:1] + rows[1:][-RECENT:]
    return configs[rows[cheapest(surfaces, history.data.points[rows]) if surfaces else 0]]
