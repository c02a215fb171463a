"""Running a strategy that reads best as a generator.

A script yields the calls that it needs, and is sent their runs. Calls that the study has made are
answered from it, so a resumed study replays the script up to where it stopped.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from doetune.runs import Config, Proposal, Run
from doetune.strategies.base import Batch, History, draw_seed, setting_key
from doetune.strategies.tournament import standings

type Script[Returned] = Generator[list[Proposal], list[Run], Returned]

# A budget this many times the one that the phases were planned for gets a new plan.
REPLAN = 3


@dataclass
class Context:
    """What a script knows, and what it has to say.

    Attributes
    ----------
    budget, width
        The runs, and the parallel runs, that it plans for. They stay when the study's change.
    used, blocks
        The runs that are spent, and the blocks of its designs.
    trace
        Its findings, fit for JSON.
    """

    history: History
    budget: int
    width: int
    rng: np.random.Generator
    used: int = 0
    blocks: int = 0
    leader: Config | None = None
    trace: dict[str, Any] = field(default_factory=dict)

    def seed(self) -> int:
        return draw_seed(self.rng)


class _Replay:
    def __init__(
        self, history: History, script: Callable[[Context], Script[None]], memo: Any
    ) -> None:
        rng = np.random.default_rng([history.seed, 0, 6])
        self.context = Context(history, memo["budget"], memo["width"], rng)
        # The study has run the default before any strategy is asked.
        self.context.used = int(history.space.default is not None)
        self.memo, self._deterministic = memo, history.deterministic
        self._script = script(self.context)
        self._wanted: list[Proposal] | None = next(self._script, None)
        self._made: dict[Any, Run] = {}
        self._read = 0

    def _key(self, call: Proposal) -> Any:
        seed = 0 if self._deterministic else call.seed
        return setting_key(call.config), call.instance, seed, call.cap

    def advance(self, history: History) -> list[Proposal]:
        """The calls that the script waits for, after all that the study can answer."""
        for run in history.study[self._read : history.visible]:
            if run.outcome and not run.control and run.call.phase != "validation":
                self._made[self._key(run.call)] = run
        self._read = history.visible
        while self._wanted is not None:
            keys = list(map(self._key, self._wanted))
            calls = zip(keys, self._wanted, strict=True)
            if lacking := {key: call for key, call in calls if key not in self._made}:
                return list(lacking.values())
            self.context.used += len(keys)
            try:
                self._wanted = self._script.send([self._made[key] for key in keys])
            except StopIteration:
                self._wanted = None
        return []


class Scripted(ABC):
    """A strategy whose `script` goes on until the budget ends it, or no distinct run is left."""

    sequential: ClassVar[bool] = True

    @abstractmethod
    def script(self, context: Context) -> Script[None]:
        """The whole search."""

    def _replay(self, history: History) -> _Replay:
        memo = history.memo
        if history.budget >= REPLAN * memo.get("budget", 0):
            memo = {"budget": history.budget, "width": memo.get("width", history.workers)}
        replay: _Replay | None = history.scratch.get("replay")
        if replay is None or replay.memo != memo:
            replay = history.scratch["replay"] = _Replay(history, self.script, memo)
        return replay

    def propose(self, history: History) -> Batch:
        replay = self._replay(history)
        calls = replay.advance(history)[: history.room]
        return Batch(calls, replay.context.leader, replay.memo, replay.context.trace)

    def recommend(self, history: History) -> Config:
        leader = self.propose(history).leader
        if leader is not None and any(run.ok and run.call.config == leader for run in history.runs):
            return leader
        return standings(history, 1)[0].config
