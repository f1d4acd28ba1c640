"""The logs in a watched folder as their logger writes them: which there are, and whether one only grew."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from gainsafe.errors import GainsafeError
from gainsafe.web.bench import stamp
from gainsafe.web.uploads import BAG_INDEX, BAG_PARTS

MAX_FILES = 10_000
_STUDY_FILES = (".toml", ".db", ".db-journal", ".html", ".png", ".py")
_UNFINISHED = (".bak", ".tmp", ".part", ".crdownload", ".swp")
_OPENING = 4096  # bytes at a file's start, which a growing file may rewrite as its header
_SAMPLE = 65_536  # bytes before a file's old end that show whether it grew, or was replaced


def listing(folder: Path) -> dict[str, list[int]]:
    """The size and the time of each log, by name. Links are left out, since they could lead elsewhere."""
    try:
        with os.scandir(folder) as found:
            entries = [entry for entry in found if not entry.is_symlink()]
    except OSError as error:
        raise GainsafeError(f"Cannot read the folder {folder}: {error.strerror}. Check its path.") from None
    if len(entries) > MAX_FILES:
        raise GainsafeError(f"{folder} holds over {MAX_FILES:,} files. Watch a folder for this study's logs.")
    stamps = {
        entry.name: stamp(folder / entry.name) if entry.is_file() else _bag_stamp(folder / entry.name)
        for entry in entries
        if not entry.name.startswith((".", "~"))
        and not entry.name.lower().endswith(_STUDY_FILES + _UNFINISHED)
    }
    return {name: found for name, found in stamps.items() if found}


def ending(path: Path, size: int) -> str:
    """A digest of the bytes before `size`, which stays the same while a file only grows."""
    if path.is_dir():
        return ""
    first = max(min(_OPENING, size // 2), size - _SAMPLE)
    with path.open("rb") as file:
        file.seek(first)
        return hashlib.sha256(file.read(size - first)).hexdigest()[:16]


def _bag_stamp(folder: Path) -> list[int] | None:
    """A ROS bag's size and time. None for another folder, and until ROS has written the bag's index."""
    with suppress(OSError):
        files = [*folder.iterdir()] if (folder / BAG_INDEX).is_file() else []
        if any(file.suffix in BAG_PARTS for file in files) and not any(map(Path.is_symlink, files)):
            found = [file.stat() for file in files if file.suffix in BAG_PARTS or file.name == BAG_INDEX]
            return [sum(x.st_size for x in found), max(x.st_mtime_ns for x in found)]
    return None
