"""Reading and replacing a user's file, so that every other byte stays and the old file is kept."""

import difflib
import os
import shutil
from itertools import count
from pathlib import Path

from gainsafe.export.slots import ExportError

MAX_BYTES = 2_000_000  # a full autopilot parameter file is about 60 kB


def head(path: Path, size: int) -> bytes:
    if not path.is_file():
        raise ExportError(f"{path} is a folder or a device. Give a file, or none for standard output.")
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise ExportError(f"Cannot read {path}: {error.strerror}. Give a file that you can edit.") from error


def read(path: Path) -> str:
    """Bytes that are not UTF-8, such as Latin-1 comments, survive the round trip; so do line endings."""
    data = head(path, MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ExportError(
            f"{path} is over {MAX_BYTES // 10**6} MB, the most that is edited. Give another file."
        )
    if b"\0" in data:
        raise ExportError(f"{path} is binary or UTF-16. Save it as UTF-8 text, or give another file.")
    return data.decode(errors="surrogateescape")


def replace(path: Path, text: str) -> Path | None:
    """Write in one step, through any link. Returns the copy of what was there, if anything was."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    backup = None
    if target.exists() and not os.access(target, os.W_OK):
        raise ExportError(f"{path} is read-only. Make it writable, or give another file.")
    try:
        with draft.open("wb") as file:
            file.write(text.encode(errors="surrogateescape"))
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and target.stat().st_size:
            names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
            backup = next(name for name in names if not name.exists())
            shutil.copy2(target, backup)
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        held = isinstance(error, PermissionError) and backup  # Windows will not replace a file that is open
        cure = "Close the program that holds it" if held else "Give another place"
        raise ExportError(f"Cannot write {path}: {error.strerror}. {cure}.") from error
    return backup


def difference(path: Path, old: str, new: str) -> str:
    """The changed lines, fit to print."""
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), str(path), str(path), lineterm="", n=0)
    return "".join(f"{line}\n" for line in lines).encode(errors="replace").decode()
