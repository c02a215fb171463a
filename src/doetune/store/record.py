"""A study as it is kept: its set-up, and all that has been proposed and found."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from doetune.objective import Objective
from doetune.runs import Config, Proposal, Run, generated_name
from doetune.space import Space


@dataclass(frozen=True)
class Instance:
    """An instance's name for people, the digest that ties the study to it, and its use."""

    name: str | int | float
    digest: str
    role: Literal["train", "held-out", "test"]
    best_known: float | None = None
    features: Config | None = None


@dataclass(frozen=True)
class Setup:
    """All that gives the runs their meaning. Runs of two set-ups are never mixed.

    Attributes
    ----------
    target
        ``{"command": fields}`` or ``{"function": name, "source": digest}``.
    files
        The digest of each file that the command names, its program included.
    strategy
        The strategy's ``name`` and its ``options``.
    model
        For a model study, its ``features``, ``goals`` and ``limits``; only the first tie it.
    check
        What each run's answer is checked against.
    start, judges_seen
        Settings to try first, which do not tie the study, and whether they were chosen on
        instances that judge the answer here.
    """

    space: Space
    objective: Objective
    instances: list[Instance]
    target: dict[str, Any]
    files: dict[str, str]
    strategy: dict[str, Any]
    seed: int
    deterministic: bool
    memory_limit: int | None
    model: dict[str, Any] | None = None
    check: Any = None
    start: list[Config] = field(default_factory=list)
    judges_seen: bool = False
    cores: int | None = None

    def instance_name(self, call: Proposal) -> str | int | float:
        return (
            generated_name(*call.generated)
            if call.generated
            else self.instances[call.instance].name
        )

    def features_of(self, call: Proposal) -> Config:
        return call.generated[0] if call.generated else self.instances[call.instance].features or {}

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "space": self.space.to_json(),
            "objective": asdict(self.objective),
            "instances": [asdict(each) for each in self.instances],
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "space": Space.from_json(data["space"]),
            "objective": Objective(**data["objective"]),
            "instances": [Instance(**each) for each in data["instances"]],
        }
        return cls(**(data | parts))


@dataclass(frozen=True)
class Budget:
    """Limits on a study's runs, its wall time and its runs' time. The first reached holds."""

    runs: int | None = None
    seconds: float | None = None
    target_seconds: float | None = None

    @property
    def forecast(self) -> bool:
        """Whether the number of runs can only be foreseen."""
        return bool(self.seconds or self.target_seconds)


@dataclass
class Stage:
    """The part of a study that one budget paid for: a search, an answer, and its validation.

    `first` and `answered_at` are the numbers of its first run and of the first after the answer.
    """

    first: int
    budget: Budget
    answer: Config | None = None
    answered_at: int | None = None
    finished: bool = False


@dataclass(frozen=True)
class Round:
    """What the strategy said when it proposed the runs from number `first` on."""

    first: int
    leader: Config | None
    memo: dict[str, Any]


@dataclass
class State:
    """The rest of what is known of a study.

    Attributes
    ----------
    response
        The name of the response that is tuned, once a run has shown it.
    seconds
        Wall time spent on the study so far.
    false_starts
        How often it stopped because no run had ever worked.
    stopped
        Why it last stopped, if that was a fault.
    notes
        What the summary must mention, such as a change of the target or a run that hung.
    trace
        What the strategy's phases found.
    workers, software
        Each number of workers, and each set of versions, that it has run with.
    asked, told_at
        Where the user makes the runs: how many were handed out, and the time of the last change.
    """

    response: str | None = None
    seconds: float = 0.0
    false_starts: int = 0
    stopped: str = ""
    notes: list[str] = field(default_factory=list)
    trace: dict[str, Any] = field(default_factory=dict)
    workers: list[int] = field(default_factory=list)
    software: list[str] = field(default_factory=list)
    asked: int = 0
    told_at: float | None = None


@dataclass
class Record:
    setup: Setup
    state: State = field(default_factory=State)
    stages: list[Stage] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)

    def add(self, proposals: list[Proposal]) -> list[Run]:
        stage, first = len(self.stages) - 1, len(self.runs)
        runs = [Run(number, stage, each) for number, each in enumerate(proposals, start=first)]
        self.runs += runs
        return runs

    def truncate(self, count: int) -> None:
        """Forget the proposals from number `count` on."""
        del self.runs[count:]
        self.rounds = [each for each in self.rounds if each.first < count]
