"""Running a plan in a store: opening it, matching it to the plan, and clearing up."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from platformdirs import user_cache_path

from doetune.errors import StoreError
from doetune.execution.command import Command
from doetune.store.database import FILE_NAME, Store
from doetune.store.record import Record, Setup, State
from doetune.study.identity import command_files, file_names, other_changes, target_changes
from doetune.study.loop import Loop
from doetune.study.plan import Plan
from doetune.study.planner import Planner, Schedule
from doetune.study.progress import Progress
lazy from doetune.study.modelling.planner import ModelPlanner

SHOWN_CHANGES = 8
# With more workers, waiting for the same results each time would leave too many of them idle.
MOST_REPEATABLE = 8


def run_plan(
    plan: Plan, path: Path | None, *, progress: bool | None, keep_runs: bool = False
) -> Record:
    """Run the study at `path`, or in a temporary store. Ctrl-C gives the record so far."""
    temporary, executor = path is None, plan.executor()
    path = path or _temporary_store()
    record: Record | None = None

    def name_store() -> None:
        store.survive_power_loss(True)
        display.notice(f"The runs are kept in {path}. To go on after a stop, pass that as store=.")

    display = Progress(progress, name_store if temporary else None)
    try:
        with ExitStack() as cleanup:
            store = Store(path)
            for part in (store, display, executor):
                cleanup.callback(part.close)
            # Until a store has been named, no one could find it after a loss of power.
            store.survive_power_loss(not temporary)
            record = resumed(store.load(), plan.setup, path, keep_runs)
            planner = _planner(record, plan, display)
            if planner.stage.finished:
                display.tell("The stored study has used this budget already. A larger one goes on.")
            Loop(record, store, executor, planner, display, _OutputFinder(record, plan)).run()
    except KeyboardInterrupt:
        if record is None or not any(run.ok for run in record.runs):
            raise
    finally:
        if temporary and record and record.state.response and not record.stages[-1].finished:
            display.notice(f"The study stopped early. To go on, pass store={str(path)!r}.")
        elif temporary:
            shutil.rmtree(path.parent, ignore_errors=True)
    return record


def _planner(record: Record, plan: Plan, display: Progress) -> Schedule:
    if record.setup.model is None:
        eager = plan.cluster or plan.workers > MOST_REPEATABLE
        return Planner(record, plan.budget, plan.workers, "eager" if eager else "repeatable")
    return ModelPlanner(record, plan.budget, plan.workers, display.tell)


def _temporary_store() -> Path:
    cache = user_cache_path("doetune")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="study-", dir=cache), FILE_NAME)
    except OSError as error:
        raise StoreError(
            f"Cannot keep the runs in {cache}: {error.strerror}. Name another place with store=."
        ) from None


def resumed(record: Record | None, setup: Setup, path: Path | None, keep_runs: bool) -> Record:
    """The record from the store at `path`, if it belongs to the set-up, or a new one."""
    if record is None:
        return Record(setup)
    objective = record.setup.objective
    if objective.response is None and setup.objective.response == record.state.response:
        # Naming the response that was tuned all along is no change.
        objective = replace(objective, response=record.state.response)
        record.setup = replace(record.setup, objective=objective)
    of_target, others = (find(record.setup, setup) for find in (target_changes, other_changes))
    changes = of_target + others
    if not (record.state.asked or any(run.ok for run in record.runs)):
        # No run has worked, so nothing is lost by starting afresh with a mended set-up.
        if changes or record.state.stopped:
            false_starts = 0 if changes else record.state.false_starts
            return Record(setup, State(false_starts=false_starts))
        record.setup = setup
        return record
    if others or (of_target and not keep_runs):
        listed = [f"  - {change}" for change in changes[:SHOWN_CHANGES]]
        if len(changes) > SHOWN_CHANGES:
            listed.append(f"  - and {len(changes) - SHOWN_CHANGES} more")
        ways = (
            "Undo the change to go on with that study, or start a new one in another place "
            "(--out DIR, or store= in Python), or delete the file to start afresh here."
        )
        if not others:
            ways += " If the change cannot alter results, add --keep-runs (keep_runs=True)."
        raise StoreError("\n".join([f"{path} holds runs of another set-up:", *listed, ways]))
    made = sum(run.outcome is not None for run in record.runs)
    record.state.notes += [f"After {made} runs, {change}; they were kept." for change in of_target]
    record.setup = _follow(record.setup, setup)
    return record


def _follow(old: Setup, new: Setup) -> Setup:
    """The stored set-up, with the target and the instances' names as they are now."""
    # Files that the old command named without being tied to them are its outputs.
    command = old.target.get("command", {})
    words = [word for key in ("words", "checker", "evaluator") for word in command.get(key, [])]
    outputs = {name for word in words for name in file_names(word)} - old.files.keys()
    files = old.files | {name: digest for name, digest in new.files.items() if name not in outputs}
    pairs = zip(old.instances, new.instances, strict=True)
    instances = [replace(was, name=now.name) for was, now in pairs]
    now = replace(old, target=new.target, files=files, instances=instances, model=new.model)
    return replace(
        now, check=new.check, start=new.start, judges_seen=old.judges_seen or new.judges_seen
    )


class _OutputFinder:
    """Unties the study from files that its command names but writes, such as a solution file."""

    def __init__(self, record: Record, plan: Plan) -> None:
        self._record = record
        paths = command_files(plan.target) if isinstance(plan.target, Command) else {}
        self._stamps = {name: (path, self._stamp(path)) for name, path in paths.items()}

    @staticmethod
    def _stamp(path: Path) -> int | None:
        return path.stat().st_mtime_ns if os.path.exists(path) else None

    def __call__(self) -> None:
        written = {name for name, (path, was) in self._stamps.items() if self._stamp(path) != was}
        setup = self._record.setup
        files = {name: digest for name, digest in setup.files.items() if name not in written}
        self._record.setup = replace(setup, files=files)
