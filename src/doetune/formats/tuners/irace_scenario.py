"""An irace scenario, of version 3 or 4."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from doetune.errors import SpecError, located, suggest
from doetune.execution.command import PLACEHOLDER
from doetune.formats.files import lines_of, read_text
from doetune.formats.study_command import shell_operator
from doetune.formats.tuners.irace_space import (
    USUAL_DIGITS,
    read_configurations,
    read_forbidden,
    read_irace,
    shell_words,
)
from doetune.formats.tuners.r_syntax import Call, Name, Node, assignments, names_of
from doetune.formats.tuners.scenario import Options, Scenario, files_in, literal, path_in
from doetune.formats.tuners.translation import Reading, arithmetic, listed, reach
from doetune.space import Space
from doetune.space.parameters import MAX_DIGITS
from doetune.study.warm_start import MAX_STARTS, completed

_READ = """parameterFile forbiddenFile configurationsFile digits execDir trainInstancesDir
trainInstancesFile instances testInstancesDir testInstancesFile testInstances targetRunner
targetRunnerLauncher targetRunnerLauncherArgs targetCmdline targetRunnerRetries targetRunnerTimeout
targetEvaluator deterministic maxExperiments minExperiments maxTime parallel seed capping boundMax
boundDigits boundPar aclib"""
_STEERING = """scenarioFile logFile recoveryFile sampleInstances testNbElites testIterationElites
testType firstTest blockSize eachTest budgetEstimation minMeasurableTime loadBalancing mpi quiet
debugLevel softRestart softRestartThreshold elitist elitistNewInstances elitistLimit cappingType
cappingAfterFirstTest boundType boundAsTimeout postselection nbIterations minNbSurvival mu
nbExperimentsPerIteration nbConfigurations confidence targetRunnerData"""
_REFUSED = {
    "batchmode": "A runner that only submits a job gives no result. Let it make the run itself, "
    "and give --cluster.",
    "repairConfiguration": "R code is not run. State what is illegal under [forbidden].",
    "targetRunnerParallel": "R code is not run. Use a targetRunner, with parallel or --cluster.",
    "parameters": "R code is not run. Put them in a parameterFile.",
    "initConfigurations": "R code is not run. Put them in a configurationsFile.",
    "forbiddenExps": "R code is not run. Put them under [forbidden].",
}
_KNOWN = [*_READ.split(), *_STEERING.split(), *_REFUSED]
_USUAL_LINE = "{configurationID} {instanceID} {seed} {instance} {bound} {targetRunnerArgs}"
_ACLIB_LINE = "--instance {instance} --seed {seed} --config {targetRunnerArgs}"
_FIELDS = {"configurationID": "config_id", "instanceID": "instance_id", "bound": "cutoff"}
_FIELDS |= {"seed": "seed", "instance": "instance", "targetRunnerArgs": "params"}
_MOST_TEXT = 100_000


def read_irace_scenario(text: str, path: Path) -> Scenario:
    options, home = _options(text), path_in(Path(), str(path)).parent
    for key, remedy in _REFUSED.items():
        if options.get(key, 0) not in (0, "0"):
            raise SpecError(f"{options.place(key)}: {remedy}")
    # irace takes the paths that a scenario leaves out from where it is started.
    started = Path.cwd()
    unnamed = {"parameterFile": "parameters.txt", "targetRunner": "target-runner"}
    if not home.is_relative_to(started) or any(
        key not in options and not os.path.exists(started / name) for key, name in unnamed.items()
    ):
        started = home

    def file(key: str, usual: str = "") -> Path | None:
        given = options.text(key)
        return path_in(home, given) if given else path_in(started, usual) if usual else None

    aclib = options.switch("aclib")
    parameters = file("parameterFile", unnamed["parameterFile"]) or home
    reading = _space(options, parameters, file("forbiddenFile"), aclib)
    scenario = Scenario(reading, {"target": {}}, list(reading.notes))
    if table := file("configurationsFile"):
        with located(f"{options.place('configurationsFile')}: {table}"):
            _configurations(scenario, read_text(table))
    _limits(scenario, options)
    runner = file("targetRunner", unnamed["targetRunner"]) or home
    line = _command(scenario, options, runner, home, aclib)
    if evaluator := file("targetEvaluator"):
        _evaluator(scenario, options, evaluator)
    scenario.set_folder(file("execDir", ".") or home, options.place("execDir"))
    whole = bool(re.search(r"""["']\{instance\}["']""", line))
    lists: list[list[list[str]]] = []
    for kind, inline in (("train", "instances"), ("test", "testInstances")):
        folder, listing = file(f"{kind}InstancesDir"), file(f"{kind}InstancesFile")
        given = options.get(inline, [], lambda own: own if isinstance(own, list) else [own])
        older = started / "Instances"
        if kind == "train" and "trainInstancesDir" not in options and os.path.isdir(older):
            folder = older if not listing or _holds_first(older, listing) else None
        lists.append([])
        key = inline if given else f"{kind}Instances{'File' if listing else 'Dir'}"
        with scenario.needing(options.place(key)):
            lists[-1] = _instances(given, folder, listing, whole)
            if kind == "train" and not lists[0]:
                raise SpecError("There are no instances. Name a folder or a list of them.")
    scenario.set_instances(*lists)
    scenario.notes += options.unused("irace")
    return scenario


def _options(text: str) -> Options:
    options = Options()
    values: dict[str, Any] = {"T": True, "F": False}
    for place, name, node in assignments(text):
        if name not in _KNOWN and name[:1] != ".":
            raise SpecError(f"{place}: {name!r} is no option of irace. {suggest(name, _KNOWN)}")
        try:
            values[name] = _value(node, values)
        except SpecError as error:
            values[name] = error
        if name in _KNOWN:
            options.put(name, place, name, values[name])
    return options


def _value(node: Node, known: dict[str, Any]) -> Any:
    """A constant, or arithmetic on constants, or texts joined."""
    match node:
        case Name(name) if isinstance(known.get(name), SpecError):
            raise known[name]
        case Name(name) if name in known:
            return known[name]
        case Name(name):
            raise SpecError(f"{name!r} has no value. A text needs straight quotes.")
        case Call("c" | "list" | ":", _):
            return [_single(each, known) for each in listed(node)]
        case Call("paste0" | "paste" | "file.path" as function, operands):
            gap = {"paste0": "", "paste": " ", "file.path": "/"}[function]
            joined = ""
            for place, each in enumerate(operands):
                if (
                    len(joined := joined + gap * bool(place) + str(_single(each, known)))
                    > _MOST_TEXT
                ):
                    raise SpecError(f"It has over {_MOST_TEXT:,} characters. Shorten it.")
            return joined
        case Call():
            for name in names_of(node):
                _value(Name(name), known)
            return reach(arithmetic(node, {}, known), {})[0]
    return node


def _single(node: Node, known: dict[str, Any]) -> Any:
    if isinstance(value := _value(node, known), list):
        raise SpecError("R code is not run, so a vector cannot be used here. List its values.")
    return value


def _space(options: Options, parameters: Path, forbidden: Path | None, aclib: bool) -> Reading:
    rules = []
    if forbidden:
        with located(f"{options.place('forbiddenFile')}: {forbidden}"):
            rules = read_forbidden(read_text(forbidden), forbidden.name)
    digits = options.number("digits", MAX_DIGITS if aclib else USUAL_DIGITS)
    if digits not in range(1, MAX_DIGITS + 1):
        raise SpecError(f"{options.place('digits')}: Use a whole number from 1 to {MAX_DIGITS}.")
    with located(f"{options.place('parameterFile')}: {parameters}"):
        return read_irace(read_text(parameters), digits, rules, "-{} " if aclib else "{}")


def _configurations(scenario: Scenario, text: str) -> None:
    """The first is the default that the gain is measured against, and all are tried early."""
    space, configs = scenario.reading.space, []
    for place, values in read_configurations(text, space):
        with located(place):
            configs.append(completed(space, values))
    if configs:
        first: dict[str, Any] = configs[0]
        parameters = {
            n: replace(p, default=first[n]) if n in first else p for n, p in space.items()
        }
        scenario.reading = replace(scenario.reading, space=Space(parameters, space.forbidden))
    if configs[1:]:
        scenario.tables["start"] = configs[1 : MAX_STARTS + 1]
    if configs[MAX_STARTS + 1 :]:
        scenario.notes.append(f"Only the first {MAX_STARTS + 1} configurations are used.")


def _limits(scenario: Scenario, options: Options) -> None:
    tables, target = scenario.tables, scenario.tables["target"]
    seconds, bound = options.number("maxTime"), options.number("boundMax")
    runs = options.number("maxExperiments") or (0 if seconds else options.number("minExperiments"))
    scenario.set_budget("Set maxExperiments", runs=runs, target_time=seconds)
    if (seed := options.get("seed", None)) is not None:
        tables["seed"] = abs(seed) if isinstance(seed, int) else options.number("seed")
    if options.switch("mpi"):
        scenario.notes.append("MPI is not used. For several machines, give --cluster.")
    elif (workers := options.number("parallel")) > 1:
        tables["workers"] = workers
    tables["responses"] = {"cost": {"goal": "minimize"}}
    own = {
        "deterministic": options.switch("deterministic"),
        "timeout": options.number("targetRunnerTimeout"),
        "retries": options.number("targetRunnerRetries"),
        "cutoff": bound,
    }
    target |= {key: value for key, value in own.items() if value}
    implied = bool(seconds and bound) and options.switch("elitist", True)
    if options.switch("capping", implied):
        if not bound:
            raise SpecError(f"{options.place('capping')}: It needs a boundMax above 0. Add one.")
        target |= {"capping": True, "cutoff_digits": options.number("boundDigits")}
        if (penalty := options.number("boundPar", 1)) != 1:
            tables["failure_cost"] = penalty * bound


def _command(scenario: Scenario, options: Options, runner: Path, home: Path, aclib: bool) -> str:
    """Set the command, and return irace's template for it."""
    target, key = scenario.tables["target"], "targetCmdline"
    line = options.text(key, _USUAL_LINE)
    if aclib:
        line = "--cutoff {bound} " * ("cutoff" in target) + _ACLIB_LINE
    if launcher := options.text("targetRunnerLauncher"):
        key = "targetRunnerLauncherArgs" if "targetRunnerLauncherArgs" in options else key
        line = options.text("targetRunnerLauncherArgs", "{targetRunnerArgs}").replace(
            "{targetRunnerArgs}", line
        )
        line = line if "{targetRunner}" in line else f"{{targetRunner}} {line}"
        launcher = (
            launcher
            if "/" not in launcher and shutil.which(launcher)
            else str(path_in(home, launcher))
        )
    with scenario.needing(options.place("targetRunner")):
        _check_file(runner, executable=not launcher)
    if launcher:
        with scenario.needing(options.place("targetRunnerLauncher")):
            _check_file(Path(shutil.which(launcher) or launcher), executable=True)
    fields = {name: f"{{{ours}}}" for name, ours in _FIELDS.items()}
    fields |= {"targetRunner": literal(str(runner))} | ({} if "cutoff" in target else {"bound": ""})
    with located(options.place(key)):
        if operator := shell_operator(line):
            raise SpecError(f"{operator!r} needs a shell. Move that part into the target runner.")
        # With a space after it, the quoted form stays a single argument.
        words = shell_words(re.sub(r"""(["'])(\{targetRunnerArgs\})\1""", r"\1\2 \1", line))
    words = [
        PLACEHOLDER.sub(lambda match: fields.get(match[2], literal(match[0])), word)
        for word in words
        if word != "{bound}" or "cutoff" in target
    ]
    target["command"] = [literal(launcher or str(runner)), *words]
    target["protocol"] = "aclib" if aclib else "irace"
    return line


def _evaluator(scenario: Scenario, options: Options, evaluator: Path) -> None:
    with scenario.needing(options.place("targetEvaluator")):
        _check_file(evaluator, executable=True)
    call = "{config_id} {instance_id} {seed} {instance} 1 {config_id}"
    scenario.tables["target"]["evaluator"] = [literal(str(evaluator)), *call.split()]
    scenario.notes.append(
        "The evaluator is called after each run, with that configuration as the only one alive. "
        "If it scales costs by the other configurations' results, give it fixed bounds instead."
    )


def _check_file(path: Path, executable: bool) -> None:
    if not os.path.isfile(path):
        raise SpecError(f"There is no file {path}. Put it there, or name another.")
    if executable and not os.access(path, os.X_OK):
        raise SpecError(f"{path} may not be executed. Run chmod +x on it.")


def _holds_first(folder: Path, listing: Path) -> bool:
    """Version 3 looks in ./Instances unless told otherwise, and version 4 does not."""
    firsts = (line.split()[0] for _, line in lines_of(read_text(listing)))
    return os.path.isfile(listing) and os.path.exists(f"{folder}/{next(firsts, '')}")


def _instances(
    given: list[Any], folder: Path | None, listing: Path | None, whole: bool
) -> list[list[str]]:
    """Each instance's arguments, as a shell would make them. With `whole`, it is one argument."""
    if not (given or listing):
        return files_in(folder) if folder else []
    lines = [(f"entry {number}", str(each)) for number, each in enumerate(given, start=1)]
    if listing and not given:
        with located(listing):
            lines = list(lines_of(read_text(listing)))
    found = []
    for place, line in lines:
        with located(f"{listing or 'instances'}: {place}"):
            words = [line] if whole else shell_words(os.path.expandvars(line))
        first, *rest = list(map(os.path.expanduser, words)) or [""]
        found.append([f"{folder}/{first}" if folder and not given else first, *rest])
    return found
