"""Telling settings that fail from a machine that fails.

After an unlikely streak of failures, runs that worked before are repeated in place of the next
proposals. If these controls fail too, the fault is not in the settings. All is decided by run
number, never by the order of finishing, so that a study stays repeatable.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from doetune.runs import Proposal, Run

PATIENCE_WITH_DEFAULT, PATIENCE_WITHOUT = 10, 20
MOST_SUSPECTS = 20


class Watch:
    """Follows the runs in order of number. It may be made anew from the stored runs at any time."""

    def __init__(self, runs: Sequence[Run], lag: int) -> None:
        self._runs, self.lag = runs, lag
        self._successes: list[Run] = []
        self.finished = 0

    def advance(self) -> int:
        """The number of the first run without an outcome."""
        while self.finished < len(self._runs) and self._runs[self.finished].outcome:
            if self._runs[self.finished].sound:
                self._successes.append(self._runs[self.finished])
            self.finished += 1
        return self.finished

    def _streak(self, end: int) -> tuple[int, int]:
        """Where the runs without success before `end` begin, and the successes before them."""
        count = len(self._successes)
        while count and self._successes[count - 1].number >= end:
            count -= 1
        return (self._successes[count - 1].number + 1 if count else 0), count

    @staticmethod
    def _limits(start: int, successes: int) -> tuple[int, int]:
        """The streak that raises suspicion, and the failed controls that confirm it."""
        rate = (start - successes + 1) / (start + 2)
        suspects = min(max(math.ceil(math.log(1e-3) / math.log(rate)), 5), MOST_SUSPECTS)
        return suspects, suspects if rate > 0.1 else 3

    def must_wait(self, number: int) -> bool:
        """Whether it is still open if run `number` is to be a control."""
        end = number - self.lag
        return self.advance() < end and not any(
            run.sound for run in self._runs[max(end - 5, 0) : end]
        )

    def control(self, number: int) -> Proposal | None:
        """The call to make in place of run `number`, if any."""
        end = number - self.lag
        if self.advance() < end:
            return None
        start, successes = self._streak(end)
        if not successes or end - start < self._limits(start, successes)[0]:
            return None
        worked = self._successes[(start - number) % successes].call
        return replace(worked, phase=self._runs[number].proposal.phase)

    def outage_start(self, patience: int) -> int | None:
        """The number of the run at which everything began to fail, if it has."""
        start, successes = self._streak(self.advance())
        if start == self.finished or any(run.sound for run in self._runs[self.finished :]):
            return None
        if not successes:
            return 0 if self.finished >= patience else None
        controls = sum(run.control is not None for run in self._runs[start : self.finished])
        return start if controls >= self._limits(start, successes)[1] else None
