"""Writing files: all or nothing, under a free name, and with failures explained."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from os import PathLike
from pathlib import Path

from gainsafe.errors import GainsafeError


def write_whole(path: Path, data: bytes) -> None:
    """Replaces a file in one step, through any link. A kill leaves the old file or the new."""
    target = path.resolve()
    draft = target.with_name(f".gainsafe-{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        raise


def numbered_names(stem: str | PathLike[str]) -> Iterator[str]:
    """STEM, STEM-2, STEM-3 and so on."""
    yield str(stem)
    yield from (f"{stem}-{number}" for number in count(2))


@contextmanager
def write_errors_explained(path: str | PathLike[str], cure: str = "Choose another path.") -> Iterator[None]:
    """Turns an OSError into a GainsafeError that names `path` and the `cure`."""
    try:
        yield
    except OSError as error:
        raise GainsafeError(f"Cannot write {path}: {error.strerror}. {cure}") from error
