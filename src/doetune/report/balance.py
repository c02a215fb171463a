"""What a tuning study with goals on several responses says of each, and of their trade-off."""

import math

lazy from matplotlib.figure import Figure

from doetune.report.analysis import goal_text
from doetune.report.document import Part, Pictures, Section, Table
from doetune.study.result import Result
from doetune.text import number
lazy from doetune.report.model_figures import tradeoff


def _cell(value: float, digits: int = 4) -> str:
    return number(value, digits) if math.isfinite(value) else ""


def balance_sections(result: Result) -> list[Section]:
    if not result.objective.goals:
        return []
    rows = [["response", "goal", "predicted", "default", "tuned", "change, 95% interval"]]
    for name, own in result.responses.to_dict("index").items():
        means = [_cell(own[key]) for key in ("predicted", "default", "tuned")]
        change = f"{_cell(own['low'], 3)} to {_cell(own['high'], 3)}" * math.isfinite(own["low"])
        label = result.objective.parts[str(name)].label
        rows.append([label, goal_text(result.goals[str(name)]), *means, change])
    caption = "Means, as predicted for the best settings and as measured in fresh runs:"

    def draw() -> list[Figure]:
        return [tradeoff(result.tradeoff(), result.responses["predicted"])]

    legend = (
        "Predictions for the tried settings that no other beats on both. The star is the answer."
    )
    parts: list[Part] = [Pictures(draw, legend)]
    return [Section("Responses", [Table(rows, caption)]), Section("Trade-off", parts, detail=True)]
