"""The record as one SQLite file. Rows are only ever appended; docs/storage.md gives the format."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from gainsafe.errors import StudyError
from gainsafe.log import Log
from gainsafe.study.records import Entry, Plan, Result, plan_from, result_from

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"gain")
LOCK_WAIT = 600.0  # seconds; another worker holds the lock while it computes a proposal

_STAMP = "at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP"
_SCHEMA = (
    f"CREATE TABLE specs (id INTEGER PRIMARY KEY, body TEXT NOT NULL, {_STAMP})",
    f"CREATE TABLE trials (number INTEGER PRIMARY KEY, body TEXT NOT NULL, {_STAMP})",
    f"CREATE TABLE results (id INTEGER PRIMARY KEY, trial INTEGER NOT NULL, body TEXT NOT NULL, {_STAMP})",
    "CREATE TABLE logs (result INTEGER NOT NULL, loop TEXT NOT NULL, notes TEXT NOT NULL, time BLOB NOT NULL,"
    " setpoint BLOB NOT NULL, output BLOB NOT NULL, input BLOB, PRIMARY KEY (result, loop))",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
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
    """`spec`, `entries` and the counts mirror the file as of the last transaction."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.spec: dict[str, Any] | None = None  # None: the file holds no study yet
        self.entries: list[Entry] = []
        self.specs_seen = self.results_seen = 0
        self.revision = 0  # grows whenever the mirror changes
        self._lock = threading.RLock()
        with self._explained():
            self._db = sqlite3.connect(
                path or ":memory:", LOCK_WAIT, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._db.close)
            self._db.execute("PRAGMA synchronous = EXTRA")
        self.log = lru_cache(maxsize=128)(self._read_log)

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
                    self.log.cache_clear()
                raise

    def append_spec(self, body: Mapping[str, Any]) -> None:
        for statement in _SCHEMA if self.spec is None else ():
            self._db.execute(statement)
        self._db.execute("INSERT INTO specs (body) VALUES (?)", [json.dumps(body)])
        self._catch_up()

    def append_plan(self, plan: Plan) -> int:
        plan = replace(plan, specs_seen=self.specs_seen, results_seen=self.results_seen)
        self._db.execute("INSERT INTO trials (body) VALUES (?)", [json.dumps(asdict(plan))])
        self._catch_up()
        return len(self.entries)

    def append_result(self, number: int, result: Result, logs: Mapping[str, Log]) -> None:
        row = self._db.execute(
            "INSERT INTO results (trial, body) VALUES (?, ?)", [number, json.dumps(asdict(result))]
        )
        for loop, log in logs.items():
            signals = (log.time, log.setpoint, log.output, log.input)
            blobs = [None if signal is None else signal.astype("<f8").tobytes() for signal in signals]
            values = [row.lastrowid, loop, json.dumps(log.notes), *blobs]
            self._db.execute("INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        self._catch_up()

    def _read_log(self, result_id: int, loop: str) -> Log:
        query = "SELECT notes, time, setpoint, output, input FROM logs WHERE result = ? AND loop = ?"
        with self._lock, self._explained():
            notes, *signals, command = self._db.execute(query, [result_id, loop]).fetchone()
        time, setpoint, output = (np.frombuffer(blob, "<f8") for blob in signals)
        return Log(
            time, setpoint, output, command and np.frombuffer(command, "<f8"), tuple(json.loads(notes))
        )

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
            old = self.entries[number - 1]
            result = result_from(json.loads(body))
            self.entries[number - 1] = Entry(number, old.plan, result, row_id, old.result is not None)
            self.results_seen = row_id
        self.revision += seen != (self.specs_seen, len(self.entries), self.results_seen)

    def _holds_study(self) -> bool:
        query = (
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        application, version, tables = self._db.execute(query).fetchone()
        if (application, version, tables) == (0, 0, 0):
            return False
        if application != APPLICATION_ID:
            raise StudyError(f"{self.path} {_CAUSES['NOTADB']}.")
        if version > FORMAT_VERSION:
            raise StudyError(
                f"{self.path} has format version {version}, from a newer release of gainsafe; "
                f"this one reads up to version {FORMAT_VERSION}. Upgrade gainsafe to open it."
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


class StoredLogs(Mapping[str, Log]):
    """One result's logs by loop name, read on first use."""

    def __init__(self, store: Store, entry: Entry) -> None:
        self._store, self._result_id = store, entry.result_id
        self._loops = tuple(entry.result.excitation) if entry.result else ()

    def __getitem__(self, loop: str) -> Log:
        if loop not in self._loops:
            raise KeyError(loop)
        return self._store.log(self._result_id, loop)

    def __iter__(self) -> Iterator[str]:
        return iter(self._loops)

    def __len__(self) -> int:
        return len(self._loops)
