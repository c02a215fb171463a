"""What each change from the default adds to the gain."""

import math

from doetune.report.document import Section, Table
from doetune.study.result import Result
from doetune.text import spell


def change_sections(result: Result) -> list[Section]:
    if len(result.contributions) < 2 or all(map(math.isnan, result.contributions.values())):
        return []
    rows, total = [["parameter", "default", "best", "share", "so far"]], 0.0
    for name, share in result.contributions.items():
        parameter = result.space[name]
        default = spell(parameter.default) if parameter.has_default else ""
        total += share
        percents = ["" if math.isnan(each) else f"{each:z.0%}" for each in (share, total)]
        rows.append([name, default, spell(result.best[name]), *percents])
    caption = "The share of the gain that each change adds to those above it, by the model:"
    return [Section("Changes from the default", [Table(rows, caption)])]
