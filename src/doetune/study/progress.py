"""Progress on standard error: a live bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable

lazy from rich.console import Console, Group
lazy from rich.live import Live
lazy from rich.progress_bar import ProgressBar
lazy from rich.text import Text

from doetune.store.record import Record
from doetune.study.wording import settings_text
from doetune.text import duration, printable


class Progress:
    """Shows the runs made, the time left and the best so far, if `shown`.

    None for `shown` means on a terminal only, though warnings then appear in a log too.
    `later` is called once, when the study has run for `NAME_AFTER` seconds.
    """

    NAME_AFTER = 60.0

    def __init__(self, shown: bool | None, later: Callable[[], None] | None = None) -> None:
        self._shown = sys.stderr.isatty() if shown is None else shown
        self._silent, self._later = shown is False, later
        self._live: Live | None = None
        self._start = time.monotonic()
        self._due = self._start + 1
        self._first: int | None = None

    def notice(self, text: str) -> None:
        """Say something that the user must see even without progress."""
        print(printable(text), file=sys.stderr, flush=True)

    def tell(self, text: str) -> None:
        """Say something that belongs to the progress."""
        if self._shown:
            self.notice(text)

    def warn(self, text: str) -> None:
        if not self._silent:
            self.notice(text)

    def update(self, record: Record, finished: int, total_of: Callable[[int], int]) -> None:
        now = time.monotonic()
        if self._later and now - self._start >= self.NAME_AFTER:
            self._later()
            self._later = None
        if self._first is None:
            self._first = max(finished - 1, 0)
        if not self._shown or now < self._due or not record.runs:
            return
        total, spent = max(total_of(finished), finished, 1), now - self._start
        phase = record.runs[min(finished, len(record.runs) - 1)].proposal.phase
        line = f"{finished}/{total} runs, {phase}"
        if failures := sum(run.failed for run in record.runs):
            line += f", {failures} failed"
        if finished > self._first:
            line += (
                f", about {duration(spent / (finished - self._first) * (total - finished))} left"
            )
        leaders = (each.leader for each in reversed(record.rounds) if each.leader)
        leader = record.stages[-1].answer or next(leaders, None)
        best = f"best so far: {printable(settings_text(record.setup, leader))}" if leader else ""
        if sys.stderr.isatty():
            self._draw(finished / total, line, best)
            self._due = now + 0.25
        else:
            self.notice(f"{line}; {best}" if best else line)
            self._due = now + min(max(spent / 2, 5), 300)

    def _draw(self, share: float, line: str, best: str) -> None:
        if self._live is None:
            console = Console(stderr=True)
            self._live = Live(
                console=console, transient=True, auto_refresh=False, redirect_stdout=False
            )
            self._live.start()
        bar = ProgressBar(1, share, width=min(self._live.console.width, 60))
        self._live.update(Group(bar, Text(f"\n{line}\n{best}".rstrip())), refresh=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()
