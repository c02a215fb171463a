"""How the wrappers of irace, AClib, ParamILS and SMAC2 are called, and how they answer."""

import json
import math
import re
import shlex
import zlib
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from doetune.errors import TargetError
from doetune.execution.output import Stream, UnreadableError
from doetune.runs import CHARGED_TIME, MAX_RESPONSE, Config, Status

type Protocol = Literal["irace", "aclib", "paramils", "smac"]

PLACEHOLDERS = ("config_id", "instance_id", "cutoff", "info")
RESPONSES: dict[Protocol, tuple[str, ...]] = {
    "irace": ("cost", "time"),
    "aclib": ("cost", "runtime"),
    "paramils": ("quality", "runtime", "runlength"),
    "smac": ("quality", "runtime", "runlength"),
}
# What each tuner charges a run at least, against a budget in the target's time.
_LEAST_CHARGE = {"irace": 0.01, "aclib": 0.01, "paramils": 0.1, "smac": 0.1}
_RESULT = r"[Rr]esult\s+(?:for|of)\s+(?:ParamILS|SMAC|HAL|this wrapper|this algorithm run)\s*:(.*)"
_STATUSES: dict[str, Status] = {"TIMEOUT": "timeout", "CRASHED": "crashed", "MEMOUT": "memory"}
_STATUSES |= dict.fromkeys(["SUCCESS", "SAT", "UNSAT", "SATISFIABLE", "UNSATISFIABLE"], "ok")
_STATUSES |= {"WRONG": "wrong", "WRONG ANSWER": "wrong"}


class Line(str):
    """An instance with its extra arguments, quoted as for a shell, and its number in its list."""

    number = "1"


def numbered(text: object, place: int, trained: int) -> Line:
    """The line at `place` among the `trained` training instances and the test instances."""
    line = Line(text)
    line.number = str(place + 1) if place < trained else f"{place - trained + 1}t"
    return line


def plain_number(value: float) -> str:
    """Without an exponent or trailing zeros, as irace writes numbers."""
    return f"{Decimal(repr(value)).normalize():f}"


def config_id(config: Config) -> int:
    """Runners name their files by it, so runs of unlike settings must not share one."""
    return zlib.crc32(json.dumps(config).encode()) // 2 + 1


@dataclass(frozen=True)
class Wrapper:
    """The terms on which a wrapper is called. Its fields are plain JSON values.

    Attributes
    ----------
    cutoff
        The seconds that it is told to allow, and enforces itself.
    capping, cutoff_digits
        Whether the tuned response is the time, so that a lower cutoff may be given; and to how many
        decimal places that is rounded up.
    priced
        Whether the study has its own price for a run that reaches the cutoff.
    """

    protocol: Protocol
    cutoff: float | None = None
    capping: bool = False
    cutoff_digits: int = 2
    priced: bool = False

    @property
    def like_irace(self) -> bool:
        return self.protocol in ("irace", "aclib")

    def bound(self, cap: float | None) -> float:
        """The cutoff for a run with this cap."""
        cutoff, scale = self.cutoff or math.inf, 10.0**self.cutoff_digits
        return min(math.ceil(cap * scale) / scale, cutoff) if cap and self.capping else cutoff

    def values(self, config: Config, instance: str, cap: float | None) -> dict[str, list[str]]:
        """The arguments that each of its placeholders stands for."""
        words = shlex.split(instance) or [""]
        return {
            "instance": words if self.like_irace else words[:1],
            "info": [" ".join(words[1:]) or "0" * (self.protocol == "smac")],
            "config_id": [str(config_id(config))],
            "instance_id": [getattr(instance, "number", Line.number)],
            "cutoff": [plain_number(self.bound(cap))],
        }

    def stream(self) -> Stream:
        patterns = {} if self.protocol == "irace" else {"result": _RESULT}
        return Stream(patterns, first=self.protocol == "paramils")

    def read(
        self, streams: tuple[Stream, Stream], goal: str, cap: float | None, earlier: str | None
    ) -> tuple[Status, dict[str, float], str]:
        """A run's status, its responses, and what went wrong.

        If an evaluator printed the `streams`, `earlier` is what the runner did.
        """
        if self.protocol == "irace":
            status, numbers = "ok", _cost_and_time(streams, earlier)
        else:
            status, numbers = self._result_line(streams)
        found = {name: value for name, value in numbers.items() if abs(value) <= MAX_RESPONSE}
        seconds = found.get("time", found.get("runtime"))
        if self.protocol == "aclib" and self.capping and seconds is not None:
            found.setdefault(goal, seconds)
        if seconds is not None:
            found[CHARGED_TIME] = max(seconds, _LEAST_CHARGE[self.protocol])
        if self.like_irace and math.isinf(numbers.get("cost", 0)):
            return "wrong", found, "The runner rejected the settings, by an infinite cost."
        if status not in ("ok", "timeout"):
            return status, found, f"The wrapper reported a run that ended as {status}."  # type: ignore[return-value]
        bound = self.bound(cap)
        if self.capping and (status == "timeout" or found.get(goal, 0) >= bound):
            if bound != self.cutoff:
                return "capped", found, f"The run reached the lowered cutoff of {bound:g} s."
            if self.priced or not self.like_irace or goal not in found:
                return "timeout", found | {goal: bound}, f"The run reached the cutoff, {bound:g} s."
        elif status == "timeout" and not (goal in found and goal in ("cost", "quality")):
            return "timeout", found, "The wrapper reported a timeout."
        if goal not in found or (goal.startswith("run") and found[goal] < 0):
            raise UnreadableError(f"The wrapper reported no valid {goal}.")
        return "ok", found, ""

    def _result_line(self, streams: tuple[Stream, Stream]) -> tuple[str, dict[str, float]]:
        line = (streams[1].matches | streams[0].matches).get("result", "").strip()
        if not line:
            raise UnreadableError(
                "The output has no line such as 'Result for ParamILS: SAT, 0.5, 0, 0, 1'."
            )
        if line.startswith("{"):
            try:
                fields = json.JSONDecoder().raw_decode(line)[0]
            except ValueError, RecursionError:
                raise UnreadableError(f"The result {line[:200]!r} is not valid JSON.") from None
            fields = {"quality": fields.get("cost")} | fields
        else:
            parts = [each.strip() for each in line.split(",")]
            fields = dict(zip(["status", "runtime", "runlength", "quality"], parts, strict=False))
            fields["cost"] = fields.get("quality")
        word = str(fields.get("status")).upper()
        if word == "ABORT":
            raise TargetError(f"The wrapper asks to stop the study, by the result {line[:500]!r}.")
        if word not in _STATUSES:
            raise UnreadableError(f"The status {word[:40]!r} is none of {', '.join(_STATUSES)}.")
        return _STATUSES[word], {n: _float(fields.get(n)) for n in RESPONSES[self.protocol]}


def _float(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def _cost_and_time(streams: tuple[Stream, Stream], earlier: str | None) -> dict[str, float]:
    """irace reads both streams as one; here standard error is left out if it need not be read."""
    text = streams[0].end or streams[1].end
    numbers = list(map(_float, re.split(r"\s+", text.strip(), maxsplit=2)))
    if len(numbers) > 2 or any(map(math.isnan, numbers)):
        raise UnreadableError(
            f"The output must be a cost, or a cost and a time, and it is {text[-200:]!r}."
        )
    return {"time": _float(earlier)} | dict(zip(RESPONSES["irace"], numbers, strict=False))
