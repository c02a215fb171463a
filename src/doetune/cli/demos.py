"""The demos: the papers' heuristics as ready-made studies."""

import os
import sys
from pathlib import Path
from typing import Any

from doetune.cli.tuning import run_and_report
from doetune.errors import SpecError
from doetune.goals import Minimize
from doetune.study.plan import Plan, available_cores, make_plan
from doetune.text import printable, some
lazy from doetune.formats.best_known import read_best_known
lazy from doetune.problems import acs_demo, qap_demo, tsp_demo
lazy from doetune.study.modelling.options import Options
lazy from doetune.study.modelling.start import make_model_plan

TABLE_NAME = "optima.csv"


def _known(instances: list[Any], folder: Path, table: Path | None) -> dict[str, float]:
    """The values that a deviation can be measured from, by instance."""
    if table is None and not os.path.isfile(folder / TABLE_NAME):
        values = {each.name: getattr(each, "best_known", None) for each in instances}
    else:
        values = dict(read_best_known(table or folder / TABLE_NAME))
    known = {each.name: value for each in instances if (value := values.get(each.name))}
    if table and not known:
        raise SpecError(f"{table} names none of the instances in {folder}. Use the files' stems.")
    if known and (lacking := [each.name for each in instances if each.name not in known]):
        note = f"Left out, since their best known value is missing or 0: {some(lacking)}."
        print(printable(note), file=sys.stderr)
    return known


def _acs_plan(options: dict[str, Any]) -> Plan:
    study = acs_demo.target, acs_demo.SPACE, acs_demo.SMALL_FEATURES, acs_demo.generate, Options()
    return make_model_plan(*study, goals=acs_demo.GOALS, limits=acs_demo.SMALL_LIMITS, **options)


def run_demo(
    problem: str,
    folder: Path | None,
    table: Path | None,
    out: Path,
    as_json: bool,
    options: dict[str, Any],
) -> int:
    if options["workers"] is None:
        options["workers"] = available_cores()
    if problem == "acs":
        if folder or table or options.pop("strategy") != "adaptive":
            raise SpecError("The acs demo generates its instances and has no strategy to choose.")
        return run_and_report(_acs_plan(options), out, False, as_json)
    demo: Any = tsp_demo if problem == "tsp" else qap_demo
    if table and not folder:
        raise SpecError("--best-known goes with --instances. Name their folder too.")
    instances = demo.instances_in(folder) if folder else demo.generated_instances()
    if folder and (known := _known(instances, folder, table)):
        instances = [each for each in instances if each.name in known]
        plan = make_plan(demo.cost, demo.SPACE, instances, best_known=known, **options)
    else:
        target, goals = getattr(demo, demo.RESPONSE), {demo.RESPONSE: Minimize()}
        plan = make_plan(target, demo.SPACE, instances, goals=goals, **options)
    return run_and_report(plan, out, False, as_json)
