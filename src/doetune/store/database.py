"""The store: one SQLite file that a single process writes and any number may read.

It uses a rollback journal, since write-ahead logging is unsafe on network file systems. Values
that have structure are JSON, and nothing is pickled.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from doetune.errors import StoreError
from doetune.runs import Outcome, Proposal, Run
from doetune.store.record import Budget, Record, Round, Setup, Stage, State

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"doet")
FILE_NAME = "doetune.db"

_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE study (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE rounds (first INTEGER PRIMARY KEY, leader TEXT NOT NULL, memo TEXT NOT NULL);
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, stage INTEGER NOT NULL, proposal TEXT NOT NULL, control TEXT,
    outcome TEXT
);
COMMIT;
"""


def store_file(store: str | os.PathLike[str]) -> Path:
    """The file that `store` names: itself, or `FILE_NAME` in it if it is or looks like a folder."""
    try:
        path = Path(store).expanduser().absolute()
        path.resolve()
        return path / FILE_NAME if path.is_dir() or not (path.suffix or path.exists()) else path
    except (TypeError, ValueError, RuntimeError, OSError) as error:
        raise StoreError(f"A store is a file or a folder, and {store!r} is not: {error}.") from None


def _lock(path: Path) -> FileLock:
    return FileLock(f"{path.resolve()}.lock")


@contextmanager
def _explained(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise StoreError(
            f"Cannot {verb} the store {path}: {error}. Check that it is a doetune store, that you "
            "may write there and that the disk has room. Runs stored earlier are kept."
        ) from None


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True, timeout=60)


def _is_blank(database: sqlite3.Connection, path: Path) -> bool:
    """Whether the file is still empty. One that is neither empty nor ours is refused."""
    (application,) = database.execute("PRAGMA application_id").fetchone()
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if application == APPLICATION_ID and version > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade doetune."
        )
    if application != APPLICATION_ID and database.execute("SELECT 1 FROM sqlite_master").fetchall():
        raise StoreError(f"{path} is another program's database. Choose another place.")
    return bool(application != APPLICATION_ID)


def _load(database: sqlite3.Connection, path: Path) -> Record | None:
    with database:
        database.execute("BEGIN")
        if _is_blank(database, path):
            return None
        study, rounds, runs = (
            database.execute(f"SELECT * FROM {table} ORDER BY 1").fetchall()
            for table in ("study", "rounds", "runs")
        )
    if not study:
        return None
    try:
        return _decode(study, rounds, runs)
    except (ValueError, LookupError, TypeError) as error:
        raise StoreError(
            f"The store {path} is damaged ({type(error).__name__}: {error}). Put back a copy of "
            "it, or delete it to start afresh."
        ) from None


def _decode(study: list[Any], rounds: list[Any], runs: list[Any]) -> Record:
    parts = {key: json.loads(value) for key, value in study}
    return Record(
        Setup.from_json(parts["setup"]),
        State(**parts["state"]),
        [Stage(**(each | {"budget": Budget(**each["budget"])})) for each in parts["stages"]],
        [Round(first, json.loads(leader), json.loads(memo)) for first, leader, memo in rounds],
        [
            Run(
                number,
                stage,
                Proposal(**json.loads(proposal)),
                control and Proposal(**json.loads(control)),
                outcome and Outcome(**json.loads(outcome)),
            )
            for number, stage, proposal, control, outcome in runs
        ],
    )


def _json(part: Any) -> str | None:
    return part and json.dumps({name: getattr(part, name) for name in part.__slots__})


def read(path: Path) -> Record:
    """The study in a store, as of its last commit."""
    record = None
    if os.path.isfile(path):
        # Not read-only: after a kill, the first reader must roll the journal back.
        with _explained(path, "read"), closing(_connect(path, "rw")) as database:
            record = _load(database, path)
    if record is None:
        raise StoreError(f"There is no study in {path}. Name the folder that a study was run in.")
    return record


def is_in_use(path: Path) -> bool:
    """Whether a process is running the study now."""
    try:
        with _lock(path).acquire(blocking=False):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


class Store:
    """A store that is open for writing, under a lock that dies with this process."""

    def __init__(self, path: Path, patience: float = 1) -> None:
        self.path = path
        self._lock = _lock(path)
        with _explained(path, "open"):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(patience, poll_interval=0.01)
            except Timeout:
                raise StoreError(
                    f"Another doetune is running the study in {path}. Wait for it, stop it, or "
                    "give this study another place."
                ) from None
            try:
                self._database = _connect(path, "rwc")
                if _is_blank(self._database, path):
                    self._database.executescript(_SCHEMA)
                # Overwriting the journal's header is much cheaper than deleting the file.
                self._database.execute("PRAGMA journal_mode = PERSIST")
            except BaseException:
                self._lock.release()
                raise

    def load(self) -> Record | None:
        with _explained(self.path, "read"):
            return _load(self._database, self.path)

    def state(self) -> State | None:
        with _explained(self.path, "read"):
            rows = self._database.execute("SELECT value FROM study WHERE key = 'state'").fetchall()
        return State(**json.loads(rows[0][0])) if rows else None

    def survive_power_loss(self, on: bool) -> None:
        """Whether commits wait for the disk, as they do at first. All survive a kill."""
        self._database.execute(f"PRAGMA synchronous = {'FULL' if on else 'OFF'}")

    def save(self, record: Record, runs: Iterable[Run] = (), *, setup: bool = False) -> None:
        """Commit the record's state, stages and latest round, and the given runs, all at once."""
        parts: dict[str, Any] = {
            "state": vars(record.state),
            "stages": [asdict(stage) for stage in record.stages],
        }
        if setup:
            parts["setup"] = record.setup.to_json()
        runs = list(runs)
        with _explained(self.path, "write"), self._database as database:
            database.executemany(
                "REPLACE INTO study VALUES (?, ?)",
                [(key, json.dumps(value)) for key, value in parts.items()],
            )
            database.execute("DELETE FROM runs WHERE number >= ?", [len(record.runs)])
            database.execute("DELETE FROM rounds WHERE first >= ?", [len(record.runs)])
            database.executemany(
                "REPLACE INTO runs VALUES (?, ?, ?, ?, ?)",
                [
                    (run.number, run.stage, *map(_json, (run.proposal, run.control, run.outcome)))
                    for run in runs
                ],
            )
            for last in record.rounds[-1:]:
                if any(run.number == last.first and not run.outcome for run in runs):
                    row = last.first, json.dumps(last.leader), json.dumps(last.memo)
                    database.execute("REPLACE INTO rounds VALUES (?, ?, ?)", row)

    def close(self) -> None:
        try:
            with _explained(self.path, "close"), closing(self._database):
                self._database.execute("PRAGMA journal_mode = DELETE")
        finally:
            self._lock.release()
