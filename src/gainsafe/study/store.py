"""The record as one SQLite file. Rows are only ever appended; docs/architecture.md gives the format."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from gainsafe.errors import StudyError
from gainsafe.study import schema
from gainsafe.study.recordings import Logged
from gainsafe.study.records import Entry, Plan, Result, plan_from, result_from

MANUAL = 0  # the trial number under which tests in manual mode are filed
LOCK_WAIT = 600.0  # seconds; another worker holds the lock while it computes a proposal

_CAUSES = {
    "NOTADB": "is not a gainsafe study. Move it away, or name another file",
    "CORRUPT": "is damaged. Restore it from a backup",
    "FULL": "cannot grow, because the disk is full. Free some space and repeat the call",
    "IOERR": "cannot be written or read: the disk may be full or failing. Check it and repeat the call",
    "READONLY": "is read-only, or its folder is. Make both writable and repeat the call",
    "CANTOPEN": "cannot be opened. Check that its folder exists and is writable",
    "BUSY": "is locked by another program. Close that program and repeat the call",
}


class Store:
    """A study's file. `spec`, `entries` and the counts mirror it as of the last transaction."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.spec: dict[str, Any] | None = None  # None: the file holds no study yet
        self.entries: list[Entry] = []
        self.manual: dict[int, Result] = {}  # by the id of their result
        self.specs_seen = self.results_seen = self.manual_edited = 0
        self.revision = 0  # grows whenever the mirror changes
        self.rollbacks = 0  # after one, a row's id may be given again
        self._lock = threading.RLock()
        with self._explained():
            self._db = sqlite3.connect(
                path or ":memory:", LOCK_WAIT, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._db.close)
            self._db.execute("PRAGMA synchronous = EXTRA")

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        """All of the block's rows are stored or none is. A writer shuts out other writers."""
        with self._lock, self._explained():
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            changes = self._db.total_changes
            try:
                self._catch_up()
                yield
                self._db.commit()
            except BaseException:
                self._db.rollback()
                if self._db.total_changes > changes:  # the mirror holds rows that were just undone
                    self.spec, self.entries, self.specs_seen, self.results_seen = None, [], 0, 0
                    self.manual, self.manual_edited = {}, 0
                    self.rollbacks += 1
                raise

    def append_spec(self, body: Mapping[str, Any]) -> None:
        schema.make_current(self._db)
        self._db.execute("INSERT INTO specs (body) VALUES (?)", [json.dumps(body)])
        self._catch_up()

    def append_plan(self, plan: Plan) -> int:
        schema.make_current(self._db)
        plan = replace(plan, specs_seen=self.specs_seen, results_seen=self.results_seen)
        self._db.execute("INSERT INTO trials (body) VALUES (?)", [json.dumps(plan, default=vars)])
        self._catch_up()
        return len(self.entries)

    def append_result(self, number: int, result: Result, logged: Logged | None = None) -> None:
        schema.make_current(self._db)
        row = self._db.execute(
            "INSERT INTO results (trial, body) VALUES (?, ?)", [number, json.dumps(result, default=vars)]
        )
        if logged:
            schema.write_recording(self._db, row.lastrowid or 0, logged)
        self._catch_up()

    def append_replays(self, declaration: str, bodies: Mapping[int, Any]) -> None:
        rows = [
            (declaration, result_id, json.dumps(body, default=float)) for result_id, body in bodies.items()
        ]
        self._db.executemany("INSERT OR IGNORE INTO replays VALUES (?, ?, ?)", rows)

    def replays(self, declaration: str, first: int) -> dict[int, Any]:
        """By the id of their result, from `first` on."""
        query = "SELECT result, body FROM replays WHERE declaration = ? AND result >= ?"
        with self._lock, self._explained():
            rows = self._db.execute(query, [declaration, first]) if schema.version(self._db) > 1 else ()
            return {result_id: json.loads(body) for result_id, body in rows}

    def logged(self, result_id: int) -> Logged:
        with self._lock, self._explained():
            self._db.execute("SAVEPOINT reading")  # or another process could upgrade the file half-way
            try:
                return schema.stored_recording(self._db, result_id)
            finally:
                self._db.execute("RELEASE reading")

    def _catch_up(self) -> None:
        if self.spec is None and not self._holds_study():
            return
        seen = self.specs_seen, len(self.entries), self.results_seen
        for row in self._db.execute("SELECT id, body FROM specs WHERE id > ? ORDER BY id", [self.specs_seen]):
            self.specs_seen, self.spec = row[0], json.loads(row[1])
        query = "SELECT number, body FROM trials WHERE number > ? ORDER BY number"
        for number, body in self._db.execute(query, [len(self.entries)]):
            self.entries.append(Entry(number, plan_from(json.loads(body))))
        query = "SELECT id, trial, body FROM results WHERE id > ? ORDER BY id"
        for row_id, number, body in self._db.execute(query, [self.results_seen]):
            self._file(row_id, number, result_from(json.loads(body)))
            self.results_seen = row_id
        self.revision += seen != (self.specs_seen, len(self.entries), self.results_seen)

    def _file(self, row_id: int, number: int, result: Result) -> None:
        if number != MANUAL:
            old = self.entries[number - 1]
            self.entries[number - 1] = Entry(number, old.plan, result, row_id, old.result is not None)
            return
        self.manual_edited = row_id
        if result.kind == "discarded":
            self.manual.popitem()
        else:
            self.manual[row_id] = result

    def _holds_study(self) -> bool:
        query = (
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        application, version, tables = self._db.execute(query).fetchone()
        if (application, version, tables) == (0, 0, 0):
            return False
        if application != schema.APPLICATION_ID:
            raise StudyError(f"{self.path} {_CAUSES['NOTADB']}.")
        if version > schema.FORMAT_VERSION:
            raise StudyError(
                f"{self.path} has format version {version}, from a newer release of gainsafe; "
                f"this one reads up to version {schema.FORMAT_VERSION}. Upgrade gainsafe to open it."
            )
        return True

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorname", "SQLITE_ERROR").split("_")[1]
            cause = _CAUSES.get(code, f"cannot be used ({error}). Restore it from a backup")
            raise StudyError(f"{self.path} {cause}. Nothing was changed.") from error
