"""Reading and replacing a user's file, so that every other byte stays and the old file is kept."""

import difflib
import os
import shutil
from itertools import count
from pathlib import Path

from gainsafe.export.slots import ExportError
from gainsafe.files import write_whole

MAX_BYTES = 2_000_000  # a full autopilot parameter file is about 60 kB


def head(path: Path, size: int) -> bytes:
    """The first `size` bytes of a file."""
    if not path.is_file():
        raise ExportError(f"{path} is a folder or a device. Give a file, or none for standard output.")
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise ExportError(f"Cannot read {path}: {error.strerror}. Give a file that you can edit.") from error


def read(path: Path) -> str:
    """A file's text. Line endings, and bytes that are not UTF-8, survive being written back."""
    data = head(path, MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ExportError(
            f"{path} is over {MAX_BYTES // 10**6} MB, the most that is edited. Give another file."
        )
    if b"\0" in data:
        raise ExportError(f"{path} is binary or UTF-16. Save it as UTF-8 text, or give another file.")
    return data.decode(errors="surrogateescape")


def replace(path: Path, text: str) -> Path | None:
    """Writes the file, and returns the path of a backup of what it held, if it held anything."""
    if path.exists() and not os.access(path, os.W_OK):
        raise ExportError(f"{path} is read-only. Make it writable, or give another file.")
    backup = None
    try:
        if path.exists() and path.stat().st_size:
            backup = _back_up(path)
        write_whole(path, text.encode(errors="surrogateescape"))
    except OSError as error:
        held = isinstance(error, PermissionError) and backup  # Windows will not replace a file that is open
        cure = "Close the program that holds it" if held else "Give another place"
        raise ExportError(f"Cannot write {path}: {error.strerror}. {cure}.") from error
    return backup


def _back_up(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    return Path(shutil.copy2(path, next(name for name in names if not name.exists())))


def difference(path: Path, old: str, new: str) -> str:
    """The changed lines, as a unified diff that can be printed."""
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), str(path), str(path), lineterm="", n=0)
    return "".join(f"{line}\n" for line in lines).encode(errors="replace").decode()
