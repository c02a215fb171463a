"""A scenario of ParamILS, or of SMAC2, which took over its form and added to it."""

import csv
import os
import re
from difflib import get_close_matches
from pathlib import Path

from doetune.errors import SpecError, located
from doetune.formats.files import lines_of, read_text
from doetune.formats.study_command import check_program, shell_operator
from doetune.formats.tuners.irace_space import shell_words
from doetune.formats.tuners.pcs_space import read_pcs
from doetune.formats.tuners.scenario import Options, Scenario, files_in, literal, path_in
from doetune.objective import PAR
from doetune.space import Choice

# Each option's spellings, in small letters and without - and _. The first is that of ParamILS.
_SPELLINGS = {
    "algo": "algo algoexec ta",
    "execdir": "execdir algoexecdir",
    "paramfile": "paramfile pcsfile pcsfn",
    "deterministic": "deterministic algodeterministic",
    "run_obj": "runobj runobjective",
    "overall_obj": "overallobj overallobjective intraobj intrainstanceobj",
    "inter_obj": "interobj interinstanceobj",
    "cutoff_time": "cutofftime cutoff algocutofftime targetruncputimelimit",
    "cutoff_length": "cutofflength algocutofflength",
    "tunerTimeout": "tunertimeout cputimelimit algorunstimelimit",
    "wallclock-limit": "wallclocklimit runtimelimit",
    "runcount_limit": "runcountlimit numberofrunslimit totalnumrunslimit tarunlimit",
    "instance_file": "instancefile instances traininstfn",
    "test_instance_file": "testinstancefile testinstances testinstfn",
    "instance_seed_file": "instanceseedfile",
    "test_instance_seed_file": "testinstanceseedfile",
    "instance_suffix": "instancesuffix",
    "test_instance_suffix": "testinstancesuffix",
    "memory_limit": "memorylimit",
    "cost_for_crash": "costforcrash",
    "seed": "seed numrun",
}
_KEYS = {word: key for key, words in _SPELLINGS.items() for word in words.split()}
_OF_PARAMILS = """algo execdir deterministic runobj overallobj cutofftime cutofflength tunertimeout
wallclocklimit paramfile outdir instancefile testinstancefile featurefile instanceseedfile
testinstanceseedfile"""
_RESPONSES = {"runtime": "runtime", "runlength": "runlength", "qual": "quality"}
_RESPONSES["quality"] = "quality"
_NO_LIMIT = 2**31 - 1
# A wrapper enforces its own cutoff. It is taken to hang after so many cutoffs and a minute.
_BACKSTOP = 10


def read_paramils_scenario(text: str, path: Path) -> Scenario:
    options, words = _options(text)
    for key in ("algo", "paramfile"):
        if not options.text(key):
            raise SpecError(f"{key}: This is missing. Add a line {key} = ...")
    # Paths start where the tuner is started, which is often a folder above the scenario.
    home, parameters = path_in(Path(), str(path)).parent, options.text("paramfile")
    bases = [Path.cwd()] * home.is_relative_to(Path.cwd()) + [home, *home.parents, Path.cwd()]
    base = next((each for each in bases if os.path.isfile(path_in(each, parameters))), home)
    file = path_in(base, parameters)
    if not os.path.isfile(file) and os.path.isfile(beside := home / os.path.basename(parameters)):
        file = beside
    with located(f"{options.place('paramfile')}: {file}"):
        reading = read_pcs(read_text(file))
    scenario = Scenario(reading, {"target": {}}, list(reading.notes))
    target = scenario.tables["target"]
    discrete = all(isinstance(each, Choice) for each in reading.space.values())
    classic = discrete and words <= set(_OF_PARAMILS.split())
    target["protocol"] = "paramils" if classic else "smac"
    scenario.set_folder(path_in(base, options.text("execdir", ".")), options.place("execdir"))
    cutoff = _limit(options, "cutoff_time", 10 if classic else 0)
    length = _limit(options, "cutoff_length", 0)
    _command(scenario, options, cutoff, length)
    _objective(scenario, options, cutoff, length)
    scenario.set_budget(
        "Set tunerTimeout",
        runs=_limit(options, "runcount_limit", 0),
        time=_limit(options, "wallclock-limit", 0),
        target_time=_limit(options, "tunerTimeout", 0),
    )
    if "seed" in options:
        scenario.tables["seed"] = options.number("seed")
    scenario.set_instances(*(_instances(scenario, options, base, each) for each in ("", "test_")))
    scenario.notes += options.unused("ParamILS" if classic else "SMAC")
    return scenario


def _options(text: str) -> tuple[Options, set[str]]:
    options, words = Options(), set()
    for place, line in lines_of(text):
        if not (found := re.fullmatch(r"([\w.-]++)\s*+=(.*)", line)):
            raise SpecError(f"{place}: {line[:80]!r} is not of the form key = value.")
        name, word = found[1], re.sub("[-_]", "", found[1].lower())
        # SMAC has hundreds of options for its search, so only a near miss is taken for a slip.
        if word not in _KEYS and (near := get_close_matches(word[:50], _KEYS, 1, 0.88)):
            raise SpecError(f"{place}: {name!r} is unknown. Did you mean {_KEYS[near[0]]!r}?")
        options.put(_KEYS.get(word, word), place, name, found[2].strip())
        words.add(word)
    return options, words


def _limit(options: Options, key: str, usual: float) -> float:
    """A limit, or 0 for none."""
    if options.text(key).lower() in ("max", "inf", "infinity", "-1"):
        return 0
    limit: float = options.number(key, usual)
    return limit if limit < _NO_LIMIT else 0


def _command(scenario: Scenario, options: Options, cutoff: float, length: float) -> None:
    target, algo = scenario.tables["target"], options.text("algo")
    with located(options.place("algo")):
        words = shell_words(algo)
    if shell_operator(algo) or re.search(r"^\w+=|[$`;]", algo):
        words = ["sh", "-c", f'{algo} "$@"', "sh"]
    elif "/" not in words[0] and os.access(os.path.join(target["folder"], words[0]), os.X_OK):
        words[0] = f"./{words[0]}"
    with scenario.needing(options.place("algo")):
        check_program(os.path.expanduser(words[0]), target["folder"])
    if deterministic := options.switch("deterministic"):
        target["deterministic"] = True
    limits = ["{cutoff}" if cutoff else str(_NO_LIMIT), str(length or _NO_LIMIT)]
    call = ["{instance}", "{info}", *limits, "-1" if deterministic else "{seed}", "{params}"]
    target["command"] = [*map(literal, words), *call]
    if cutoff:
        target |= {"cutoff": cutoff, "timeout": _BACKSTOP * cutoff + 60}
    if megabytes := options.number("memory_limit"):
        target["memory_limit"] = f"{megabytes}MB"


def _objective(scenario: Scenario, options: Options, cutoff: float, length: float) -> None:
    tables, given = scenario.tables, options.text("run_obj", "runtime").lower()
    if given not in _RESPONSES:
        raise SpecError(
            f"{options.place('run_obj')}: {given!r} cannot be honoured. "
            "Use runtime, runlength or quality."
        )
    response = _RESPONSES[given]
    tables["responses"] = {response: {"goal": "minimize"}}
    overall = options.text("overall_obj", f"mean{PAR}" if response == "runtime" else "mean").lower()
    if "overall_obj" not in options and response == "runtime":
        scenario.notes.append("Without an overall_obj, a timeout counts as ten cutoffs (PAR10).")
    penalised = re.fullmatch(r"(?:mean|par)([1-9][0-9]{0,5})?", overall)
    if overall == "median":
        tables["aggregate"] = "median"
    elif overall == "geomean":
        # Times are reported to a hundredth of a second, and 0 has no log.
        tables |= {"aggregate": "geometric", "shift": 0.01 * (response == "runtime")}
    elif not penalised:
        raise SpecError(
            f"{options.place('overall_obj')}: {overall!r} cannot be honoured. "
            "Use mean, mean10, mean1000, median or geomean."
        )
    if options.text("inter_obj", "mean").lower() != "mean":
        raise SpecError(f"{options.place('inter_obj')}: Only mean can be honoured. Remove it.")
    if limit := {"runtime": cutoff, "runlength": length}.get(response):
        tables["failure_cost"] = limit * int((penalised and penalised[1]) or 1)
    elif "cost_for_crash" in options:
        tables["failure_cost"] = options.number("cost_for_crash")
    if cutoff and response == "runtime":
        tables["target"]["capping"] = True
    elif response == "runtime":
        scenario.notes.append("Without a cutoff_time no run is stopped, however long it takes.")


def _instances(scenario: Scenario, options: Options, base: Path, kind: str) -> list[list[str]]:
    key = (
        f"{kind}instance_seed_file"
        if f"{kind}instance_seed_file" in options
        else f"{kind}instance_file"
    )
    name, rows = options.text(key), []
    file = path_in(base, name)
    with scenario.needing(options.place(key)):
        if name and os.path.isdir(file):
            return files_in(file, options.text(f"{kind}instance_suffix"))
        if name:
            with located(file):
                rows = list(filter(None, map(_row, read_text(file).split("\n"))))
        if not (rows or kind):
            raise SpecError("There are no instances. Name a file with one on each line.")
    if rows and all(len(row) > 1 and re.fullmatch(r"-?[0-9]+", row[0]) for row in rows):
        scenario.notes.append(f"The seeds in {file.name} are not used: each run gets a fresh one.")
        return [list(row) for row in dict.fromkeys(tuple(row[1:]) for row in rows)]
    return rows


def _row(line: str) -> list[str]:
    """Words apart, or a row of CSV."""
    line = line.strip()
    if not (line.startswith('"') or re.match(r"[^\s,]+,", line)):
        return [] if line.startswith("#") else line.split()
    try:
        return [cell.strip() for cell in next(csv.reader([line])) if cell.strip()]
    except csv.Error as error:
        raise SpecError(f"{line[:80]!r} cannot be read: {error}. Shorten it.") from None
