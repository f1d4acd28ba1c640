"""A file beside the study that keeps a second run off the same rig, and outlives a run that is killed."""

import hashlib
import sqlite3
from pathlib import Path

from gainsafe.runners.outcome import RunError


class RunLock:
    """An exclusive SQLite lock, which the system frees when its process dies. It also counts starts."""

    def __init__(self, study_path: Path | None, worker: str | None) -> None:
        suffix = "" if worker is None else "-" + hashlib.sha256(worker.encode()).hexdigest()[:8]
        self._path = study_path and Path(f"{study_path.resolve()}.run{suffix}")
        try:
            self._db = sqlite3.connect(self._path or ":memory:", timeout=0, isolation_level=None)
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._db.execute("BEGIN EXCLUSIVE")
            self._db.execute("CREATE TABLE IF NOT EXISTS starts (trial INTEGER NOT NULL)")
            self._db.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise RunError(
                    f"Another run of {study_path} is under way. Let it end. If this one drives another rig, "
                    "give it a worker name of its own."
                ) from error
            raise RunError(self._unusable(error)) from error
        self.left_behind = self._db.execute("SELECT count(*) FROM starts").fetchone()[0] > 0

    def starts(self, trial: int) -> int:
        """How often the trial was begun since a run last ended in good order."""
        return self._db.execute("SELECT count(*) FROM starts WHERE trial = ?", [trial]).fetchone()[0]

    def starting(self, trial: int) -> None:
        try:
            self._db.execute("INSERT INTO starts VALUES (?)", [trial])
        except sqlite3.DatabaseError as error:
            raise RunError(self._unusable(error)) from error

    def release(self, *, in_order: bool) -> None:
        """Frees the lock. Unless the rig is `in_order` the file stays, so the next run restores first."""
        self._db.close()
        if self._path and in_order:
            Path(f"{self._path}-journal").unlink(missing_ok=True)  # a kill can leave a spent one
            self._path.unlink(missing_ok=True)

    def _unusable(self, error: sqlite3.DatabaseError) -> str:
        return (
            f"The run's lock {self._path} cannot be used ({error}). Check that its folder is writable and "
            "that the disk has room. If no run is under way, the file may be deleted."
        )
