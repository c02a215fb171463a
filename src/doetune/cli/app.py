"""The commands and their arguments. Each imports what it needs only when it runs."""

import io
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, CycloptsError, Parameter

from doetune.cli.experiment_commands import STUDY, Formats, analyze, design
from doetune.errors import DoetuneError, SpecError
from doetune.version import VERSION
lazy from doetune.cli.converting import run_conversion
lazy from doetune.cli.demos import run_demo
lazy from doetune.cli.modelling import run_model, show_recommendation
lazy from doetune.cli.reading import (
    export_model,
    export_runs,
    export_space,
    show_report,
    show_status,
)
lazy from doetune.cli.starter import write_starter
lazy from doetune.cli.tuning import check_study, run_study
lazy from doetune.text import printable

USER_ERROR, INTERRUPTED = 2, 130
HERE = Path()
# irace and SMAC name their scenarios with this option.
Scenario = Annotated[Path, Parameter(name=["--study", "--scenario"])]

app = App(
    name="doetune",
    help="Tune a solver's parameters over a set of problem instances.",
    version=VERSION,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)


@app.command(sort_key=0)
def demo(
    problem: Literal["tsp", "qap", "acs"] = "tsp",
    /,
    *,
    instances: Path | None = None,
    best_known: Path | None = None,
    strategy: str = "adaptive",
    out: Path | None = None,
    budget: str = "500",
    workers: int | None = None,
    seed: int = 1,
    json: bool = False,
) -> int:
    """Tune or model a bundled heuristic, to see what doetune does.

    Parameters
    ----------
    problem
        Tune iterated local search for the travelling salesman, or annealing with tabu search for
        the quadratic assignment problem; or model the quality and time of Ant Colony System.
    instances
        A folder of TSPLIB or QAPLIB files, in place of generated instances.
    best_known
        A table of their best known values. By default optima.csv or the .sln files in the folder.
    strategy
        The strategy's name.
    out
        The folder for the store and the report. By default one under doetune-demo/.
    budget
        Runs, or a time such as 2m.
    workers
        Parallel runs. By default one for each core.
    seed
        The seed of the study.
    json
        Print only the best settings, the number of runs and the gain, as JSON.
    """
    name = f"{problem}-{instances.resolve().name}" if instances else problem
    name += f"-{strategy}" * (strategy != "adaptive") + f"-seed-{seed}" * (seed != 1)
    options = {"budget": budget, "workers": workers, "seed": seed, "strategy": strategy}
    return run_demo(
        problem, instances, best_known, out or Path("doetune-demo", name), json, options
    )


@app.command(sort_key=1)
def init(path: Path = STUDY, /) -> None:
    """Write a commented study file that runs, with a toy solver and instances to replace.

    Parameters
    ----------
    path
        The study file to write, or a folder for it. Nothing is overwritten.
    """
    write_starter(path)


@app.command(sort_key=2)
def check(study: Scenario = STUDY) -> None:
    """Make one run of the default, and show the command, its output and what was read from it.

    Parameters
    ----------
    study
        The study file, or a scenario of irace, ParamILS or SMAC2.
    """
    check_study(study)


@app.command(sort_key=3)
def tune(
    study: Scenario = STUDY,
    *,
    out: Path | None = None,
    budget: str | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    seed: int | None = None,
    strategy: str | None = None,
    keep_runs: bool = False,
    json: bool = False,
) -> int:
    """Run a study. The same command resumes it, and a larger budget continues it.

    Parameters
    ----------
    study
        The study file, or a scenario of irace, ParamILS or SMAC2.
    out
        The folder for the store and the report. By default the study file's.
    budget
        Runs, or a time such as 2h, in place of the file's.
    workers
        Parallel runs, in place of the file's.
    cluster
        A Dask scheduler's address, or settings such as "slurm jobs=4 cores=8 memory=16GB".
    seed
        The seed, in place of the file's.
    strategy
        The strategy's name, in place of the file's.
    keep_runs
        Keep the stored runs although the target has changed.
    json
        Print only the best settings, the number of runs and the gain, as JSON.
    """
    options = {"budget": budget, "workers": _either(workers, cluster), "seed": seed}
    return run_study(study, out, keep_runs, json, strategy=strategy, **options)


@app.command(sort_key=3.3)
def model(
    study: Path = STUDY,
    /,
    *,
    out: Path | None = None,
    budget: str | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    seed: int | None = None,
    dry_run: bool = False,
    keep_runs: bool = False,
    json: bool = False,
) -> int:
    """Model the responses in the parameters and the instances' features. It resumes as tune does.

    Parameters
    ----------
    study
        The study file.
    out
        The folder for the store and the report. By default the study file's.
    budget
        Runs, in place of the file's.
    workers
        Parallel runs, in place of the file's.
    cluster
        A Dask scheduler's address, or settings such as "slurm jobs=4 cores=8 memory=16GB".
    seed
        The seed, in place of the file's.
    dry_run
        Show the design and its power, and run nothing.
    keep_runs
        Keep the stored runs although the target has changed.
    json
        Print only the overall settings, their predictions and the number of runs, as JSON.
    """
    options = {"budget": budget, "workers": _either(workers, cluster), "seed": seed}
    return run_model(study, out, keep_runs, json, dry_run, **options)


def _either(workers: int | None, cluster: str | None) -> int | str | None:
    if workers is not None and cluster is not None:
        raise SpecError("--cluster says how many workers there are. Leave out --workers.")
    return workers if cluster is None else cluster


@app.command(sort_key=3.6)
def recommend(folder: Path, /, *features: str, json: bool = False) -> None:
    """Print the best settings for an instance, with predictions, from a stored model study.

    Parameters
    ----------
    folder
        The folder of the store.
    features
        NAME=VALUE for each feature, or an instance of the study's table. Without, overall settings.
    json
        Print them as JSON.
    """
    show_recommendation(folder, features, json)


@app.command(sort_key=4)
def status(folder: Path = HERE, /) -> None:
    """Show how far a study has come, and its answer so far.

    Parameters
    ----------
    folder
        The folder of the store.
    """
    show_status(folder)


@app.command(sort_key=5)
def report(folder: Path = HERE, /, *, out: Path | None = None, export: Formats = None) -> None:
    """Write the HTML report of a study, finished or not.

    Parameters
    ----------
    folder
        The folder of the store.
    out
        The file to write. By default report.html beside the store.
    export
        Also write its figures and tables in these formats, in a folder beside it.
    """
    show_report(folder, out, export)


@app.command(sort_key=6)
def export(
    folder: Path = HERE,
    /,
    *,
    space: Literal["study", "irace", "pcs"] | None = None,
    model: bool = False,
) -> None:
    """Print the runs of a study as CSV, the space that its screening narrowed, or its models.

    Parameters
    ----------
    folder
        The folder of the store.
    space
        Print the narrowed space, as a study file, an irace parameter file or a PCS file.
    model
        Print a model study's surfaces as JSON.
    """
    if space:
        export_space(folder, space)
    else:
        (export_model if model else export_runs)(folder)


@app.command(sort_key=6.5)
def convert(
    source: Path,
    /,
    out: Path | None = None,
    *,
    to: Literal["study", "irace", "pcs"] | None = None,
) -> None:
    """Turn another tuner's scenario into a study file, or a space into another format.

    Parameters
    ----------
    source
        A scenario, a study file, an irace parameter file, a PCS file or ConfigSpace's JSON.
    out
        The new file to write. Without it, the text is printed.
    to
        The format. By default the one that the suffix of OUT names, or else a study file.
    """
    run_conversion(source, out, to)


app.command(design, sort_key=7)
app.command(analyze, sort_key=8)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command, arguments, _ = app.parse_args(sys.argv[1:], exit_on_error=False, print_error=True)
        code = command(*arguments.args, **arguments.kwargs)
        sys.stdout.flush()
    except CycloptsError:
        code = USER_ERROR
    except DoetuneError as error:
        print(f"doetune: {printable(str(error))}", file=sys.stderr)
        code = USER_ERROR
    except KeyboardInterrupt:
        code = INTERRUPTED
    except OSError as error:
        # A reader such as `head` may have had enough. Python must not flush to it again at exit.
        if code := 0 if isinstance(error, BrokenPipeError) else USER_ERROR:
            print(f"doetune: {error}", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)
