"""The run record: one call of the target, from its proposal to its outcome."""

from dataclasses import dataclass, field
from typing import Literal

type Value = bool | int | float | str | None
type Config = dict[str, Value]
type Phase = Literal["screening", "exploration", "exploitation", "validation"]
type Status = Literal["ok", "crashed", "timeout", "memory", "flood", "invalid", "wrong", "capped"]

MAX_SEED = 2**31 - 1
# Solvers give the largest float for "no solution", and sums and squares of such numbers overflow.
MAX_RESPONSE = 1e100
TIME_RESPONSES = ("wall_seconds", "cpu_seconds")
# The time that we measured, where the target reports the time that is tuned itself.
MEASURED_TIME = "measured_seconds"
# What a run costs a budget in the target's time, where a wrapper reports its own.
CHARGED_TIME = "charged_seconds"
BARE_RESPONSE = "cost"
DEVIATION = "percent_deviation"
OUTPUT_TAIL = 2000


@dataclass(frozen=True, slots=True)
class Proposal:
    """A call to make. `instance` is a position in the study's list of instances.

    With a `cap`, the run may be cut off when the time that is tuned reaches so many seconds.
    `generated` holds the features and the seed for an instance that is a generator.
    """

    config: Config
    instance: int
    seed: int
    phase: Phase
    cap: float | None = None
    generated: tuple[Config, int] | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a call gave. `message` says why it failed; `output` is the end of what it printed."""

    status: Status
    responses: dict[str, float] = field(default_factory=dict)
    message: str = ""
    output: str = ""
    host: str = ""

    @property
    def ok(self) -> bool:
        return self.status == "ok"


@dataclass(slots=True)
class Run:
    """A proposal with its place in the study and, once made, its outcome.

    A control run repeats a call that worked before, in place of its own proposal, to tell bad
    settings from a broken machine.
    """

    number: int
    stage: int
    proposal: Proposal
    control: Proposal | None = None
    outcome: Outcome | None = None

    @property
    def call(self) -> Proposal:
        """The call that is really made."""
        return self.control or self.proposal

    @property
    def ok(self) -> bool:
        return self.outcome is not None and self.outcome.ok

    @property
    def failed(self) -> bool:
        return self.outcome is not None and not self.sound

    @property
    def capped(self) -> bool:
        return self.outcome is not None and self.outcome.status == "capped"

    @property
    def timed_out(self) -> bool:
        return self.outcome is not None and self.outcome.status == "timeout"

    @property
    def own_clock(self) -> bool:
        """Whether the target reported its own time, against which our clock can hold no cap."""
        return self.outcome is not None and MEASURED_TIME in self.outcome.responses

    @property
    def charge(self) -> float:
        """The seconds that it takes from a budget in the target's time."""
        times = self.outcome.responses if self.outcome else {}
        return times.get(CHARGED_TIME, times.get("wall_seconds", 0.0))

    @property
    def wrong(self) -> bool:
        return self.outcome is not None and self.outcome.status == "wrong"

    @property
    def sound(self) -> bool:
        """Whether it ran without a fault, to its end or to its cap."""
        return self.ok or self.capped


def joined(times: dict[str, float], own: dict[str, float], goal: str | None) -> dict[str, float]:
    """The times that we measured, and the target's `own` responses, which may replace them."""
    replaced = goal in times and goal in own
    return times | own | ({MEASURED_TIME: times[goal or ""]} if replaced else {})


def generated_name(features: Config, seed: int) -> str:
    return ",".join([*(f"{name}={value}" for name, value in features.items()), f"seed={seed}"])
