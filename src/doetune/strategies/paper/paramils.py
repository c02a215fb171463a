"""ParamILS (Hutter, Hoos, Leyton-Brown and Stuetzle, 2009): BasicILS and FocusedILS."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from doetune.checks import whole
from doetune.errors import SpecError
from doetune.runs import Config
from doetune.space.coding import allowed, settle
from doetune.space.parameters import Floats
from doetune.strategies.base import runs_per_setting, setting_key
from doetune.strategies.paper.convex_search import search_the_rest
from doetune.strategies.paper.ledger import Ledger
from doetune.strategies.paper.region import Region, snapped
from doetune.strategies.paper.script import Context, Script, Scripted

# For each parameter, a position in its list of values.
type State = tuple[int, ...]

RANDOM_STARTS = 10
KICKS = 3
RESTART_CHANCE = 0.01
BOUND_MULTIPLIER = 2
MOST_RUNS = 2000
# So many iterations without a new run mean that the grid has been searched.
IDLE_ITERATIONS = 50


@dataclass(frozen=True)
class ParamILS(Scripted):
    """Iterated local search over a grid of settings, changing one parameter at a time.

    Parameters
    ----------
    variant
        ``"focused"`` adds runs to a comparison until it is decided; ``"basic"`` compares on a fixed
        number, `runs_per_setting`, by default a third of the square root of the budget.
    levels
        A numeric range becomes this many evenly spaced values, its ends among them, on the log
        scale if it has one. The starting value is added.
    capping
        Whether a run is cut off once its setting has lost, when mean time is minimised.
    """

    variant: Literal["focused", "basic"] = "focused"
    runs_per_setting: int | None = None
    levels: int = 7
    capping: bool = True

    def __post_init__(self) -> None:
        if self.variant not in ("focused", "basic"):
            raise SpecError(f'variant must be "focused" or "basic", not {self.variant!r}.')
        if not 2 <= whole(self.levels, "levels") <= 1000:
            raise SpecError(f"levels must be from 2 to 1000, not {self.levels}.")
        if self.runs_per_setting is not None:
            whole(self.runs_per_setting, "runs_per_setting", least=1)
            if self.variant != "basic":
                raise SpecError('runs_per_setting goes with variant="basic". Add that.')

    def exploit(self, context: Context, region: Region, ledger: Ledger) -> Script[None]:
        """Search the region, and return when no run is left in its grid."""
        search = _Search(self, context, _Grid(region, int(self.levels), context.rng), ledger)
        while True:
            yield from search.iterate()
            if search.most >= ledger.most:
                return
            search.most = int(min(2 * search.most, ledger.most))

    def script(self, context: Context) -> Script[None]:
        ledger = Ledger(context, "exploitation")
        yield from self.exploit(context, Region.whole(context.history.space, context.rng), ledger)
        yield from search_the_rest(context, ledger)


class _Grid:
    def __init__(self, region: Region, levels: int, rng: np.random.Generator) -> None:
        self.region, self.rng = region, rng
        centre = region.legal(region.centre[None], rng)[0]
        self.values, start = [], []
        for at, parameter in enumerate(region.space.values()):
            own = region.levels.get(at, np.linspace(region.low[at], region.high[at], levels))
            own = snapped(parameter, np.append(own, centre[at]))
            first = np.unique(np.round(own, 9), return_index=True)[1]
            self.values.append(own[first])
            start.append(int(np.abs(own[first] - own[-1]).argmin()))
        self.start = tuple(start)
        self._configs: dict[State, Config | None] = {}

    def _rows(self, states: list[State]) -> Floats:
        columns = zip(self.values, np.array(states).T, strict=True)
        return np.column_stack([own[places] for own, places in columns])

    def _allowed(self, states: list[State]) -> list[State]:
        if new := [state for state in states if state not in self._configs]:
            rows, space = self._rows(new), self.region.space
            legal = allowed(space, settle(space, rows))
            found = iter(self.region.configs(rows[legal]))
            self._configs |= {
                s: next(found) if ok else None for s, ok in zip(new, legal, strict=True)
            }
        return [state for state in states if self._configs[state] is not None]

    def config(self, state: State) -> Config:
        self._allowed([state])
        return self._configs[state] or {}

    def neighbours(self, state: State) -> list[State]:
        """The allowed changes of one active parameter, in random order."""
        active = self.config(state)
        states = [
            (*state[:at], place, *state[at + 1 :])
            for at, (name, own) in enumerate(zip(self.region.space, self.values, strict=True))
            for place in range(len(own) if name in active else 0)
            if place != state[at]
        ]
        return self._allowed([states[at] for at in self.rng.permutation(len(states))])

    def random(self) -> State:
        sizes = list(map(len, self.values))
        for count in (1, 200):
            if found := self._allowed(
                list(map(tuple, self.rng.integers(sizes, size=(count, len(sizes))).tolist()))
            ):
                return found[0]
        return self.start


class _Search:
    """`credit` is the number of runs that a setting is judged on; capping may have spared some."""

    def __init__(self, options: ParamILS, context: Context, grid: _Grid, ledger: Ledger) -> None:
        self.context, self.grid, self.ledger = context, grid, ledger
        objective, self.focused = context.history.objective, options.variant == "focused"
        self.capping = options.capping and objective.timed and objective.aggregate == "mean"
        fixed = options.runs_per_setting or runs_per_setting(context.budget)
        self.most = int(min(MOST_RUNS if self.focused else fixed, ledger.most))
        self.credit: Counter[object] = Counter()
        self.bonus = 0
        self.incumbent = grid.config(grid.start)

    def iterate(self) -> Script[None]:
        grid, state = self.grid, self.grid.start
        for _ in range(RANDOM_STARTS):
            rival = grid.random()
            state = rival if (yield from self.better(rival, state)) else state
        state = yield from self.descend(state)
        idle = 0
        while idle < IDLE_ITERATIONS:
            rival, before = state, self.ledger.runs
            for _ in range(KICKS):
                rival = next(iter(grid.neighbours(rival)), rival)
            rival = yield from self.descend(rival)
            state = rival if (yield from self.better(rival, state)) else state
            if grid.rng.random() < RESTART_CHANCE or idle:
                state = grid.random()
            idle = 0 if self.ledger.runs > before else idle + 1

    def descend(self, state: State) -> Script[State]:
        """Move to the first better neighbour until there is none."""
        grid, visited, width = self.grid, {state}, self.context.width
        while True:
            neighbours = [each for each in grid.neighbours(state) if each not in visited]
            for at, rival in enumerate(neighbours):
                if self.focused and width > 1 and at % width == 0:
                    # Idle workers make the first runs of the neighbours that come next.
                    yield from self.open(
                        [grid.config(each) for each in neighbours[at : at + width]]
                    )
                visited.add(rival)
                if (yield from self.better(rival, state)):
                    state = rival
                    break
            else:
                yield from self.reward(grid.config(state))
                return state

    def open(self, configs: list[Config]) -> Script[None]:
        yield from self.ledger.run([self.incumbent], 1)
        cap = BOUND_MULTIPLIER * self.ledger.value(self.incumbent, 1) if self.capping else None
        yield from self.ledger.run(configs, 1, self.ledger.binding(cap))

    def value(self, config: Config, count: int, bound: float = math.inf) -> Script[float]:
        """The objective on `count` runs. Nothing gets more runs than the incumbent."""
        ledger, incumbent = self.ledger, self.incumbent
        if self.capping:
            yield from ledger.run([incumbent], count)
            bound = min(bound, BOUND_MULTIPLIER * ledger.value(incumbent, count))
            yield from ledger.run_within(config, count, bound)
        else:
            yield from ledger.run([incumbent, config], count)
        value = ledger.value(config, count)
        if count == ledger.count(incumbent) and value < ledger.value(incumbent, count):
            self.incumbent = config
        self.context.leader = self.incumbent
        return value

    def better(self, rival: State, holder: State) -> Script[bool]:
        """Whether `rival` has as many runs as `holder` and is no worse on them."""
        new, old = self.grid.config(rival), self.grid.config(holder)
        if not self.focused:
            bound = yield from self.value(old, self.most)
            return (yield from self.value(new, self.most, bound)) <= bound
        credit, keys, step = self.credit, (setting_key(new), setting_key(old)), 1
        fewest = min(credit[key] for key in keys)
        behind = {key for key in keys if credit[key] == fewest}
        self.bonus += len(behind)
        while True:
            for key in behind:
                ahead = max(*(credit[each] for each in keys), fewest + 1)
                credit[key] = min(fewest + step, ahead, self.most)
            fewest, lead = min(credit[key] for key in keys), credit[keys[0]] - credit[keys[1]]
            first = yield from self.value(new if lead > 0 else old, fewest)
            second = yield from self.value(old if lead > 0 else new, fewest, first)
            ours, theirs = (first, second) if lead > 0 else (second, first)
            if lead >= 0 and ours <= theirs:
                yield from self.reward(new)
                return True
            if lead <= 0 and theirs <= ours:
                return False
            behind, step = {keys[lead > 0]}, self.context.width

    def reward(self, config: Config) -> Script[None]:
        """FocusedILS's bonus: a run for each that opened a comparison since the last bonus."""
        if self.focused:
            key = setting_key(config)
            self.credit[key] = min(max(self.credit[key] + self.bonus, 1), self.most)
            self.bonus = 0
            yield from self.value(config, self.credit[key])
