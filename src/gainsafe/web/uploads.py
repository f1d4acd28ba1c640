"""Logs that were dropped on the page. Each is kept under its digest until a study has recorded it."""

import hashlib
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from gainsafe.errors import GainsafeError, LogError
from gainsafe.files import write_whole
from gainsafe.logs.reading import check_upload
from gainsafe.web.bench import Bench, digest, plain_name
from gainsafe.web.fields import Fields, Reply

BAG_INDEX, BAG_PARTS = "metadata.yaml", (".mcap", ".db3", ".zstd")
_SIZES = TypeAdapter(dict[str, NonNegativeInt])
_LONGEST_PART = 200  # letters; the index names each part, so none may be shortened
_HEAD = 64  # bytes, which show a format that the name hides
_STALE = 86_400  # seconds after which an upload that nothing used is deleted


def check_size(_: Bench, fields: Fields) -> Reply:
    """Refuses a file before its upload, since a browser that is cut off while sending shows no reason."""
    _checked_parts(plain_name(fields["name"]), fields["parts"], fields.whole("size"))
    return None


async def receive(bench: Bench, name: str, parts: str, size: int, chunks: AsyncIterator[bytes]) -> str:
    """Stores an upload and returns its key. One too large is refused unread, and a broken one dropped.

    A bag's folder arrives as its files, end to end. `parts` then gives the size of each by its name, as JSON.
    """
    name, rest = plain_name(name), b""
    sizes = _checked_parts(name, parts, size)
    while len(rest) < min(size, _HEAD):
        rest += await anext(chunks)
    if not sizes:
        check_upload(name, size, rest)
    folder, content = _folder(bench), hashlib.sha256(parts.encode())
    with tempfile.TemporaryDirectory(dir=folder) as arriving:
        for part, left in (sizes or {"": size}).items():
            (path := Path(arriving, name, part)).parent.mkdir(exist_ok=True)
            with path.open("wb") as file:
                while left:
                    rest = rest or await anext(chunks)
                    content.update(piece := rest[:left])
                    rest, left = rest[left:], left - file.write(piece)
        key = f"{content.hexdigest()[:16]}/{name}"
        (folder / key).parent.mkdir(exist_ok=True)
        if not (folder / key).exists():
            Path(arriving, name).replace(folder / key)
    return key


def _checked_parts(name: str, parts: str, size: int) -> dict[str, int]:
    """The size of each file of a bag, by name. A lone file has no parts."""
    if not parts:
        check_upload(name, size)
        return {}
    try:
        sizes = _SIZES.validate_json(parts)
    except ValidationError:
        raise LogError(f"The list of the files in {name} is damaged. Drop it again.") from None
    if not any(Path(part).suffix in BAG_PARTS for part in sizes):
        raise LogError(f"{name} is no ROS 2 bag, since it holds no .mcap or .db3 file. Drop one log.")
    if sum(sizes.values()) != size or any(part != plain_name(part, _LONGEST_PART) for part in sizes):
        raise LogError(f"{name} holds a file that cannot be stored under its name. Drop a copy without it.")
    check_upload(f"{name}.mcap", size)
    return sizes


def store(bench: Bench, name: str, data: bytes) -> str:
    path = _folder(bench) / digest(data) / name
    path.parent.mkdir(exist_ok=True)
    write_whole(path, data)
    return f"{path.parent.name}/{name}"


def path_of(bench: Bench, key: str) -> Path:
    content, _, name = key.partition("/")
    path = bench.scratch / "logs" / key
    if re.fullmatch("[0-9a-f]{16}", content) and name == plain_name(name) and path.exists():
        return path
    raise LogError("That log is no longer here. Drop it again.")


def forget(bench: Bench, key: str) -> None:
    with suppress(GainsafeError, OSError):
        path = path_of(bench, key)
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        path.parent.rmdir()


def _folder(bench: Bench) -> Path:
    folder = bench.scratch / "logs"
    folder.mkdir(parents=True, exist_ok=True)
    in_use = [(bench.recall(name) or {}).get("upload", "").partition("/")[0] for name in ("draft", "first")]
    for old in folder.iterdir():
        if old.name not in in_use and time.time() - old.stat().st_mtime > _STALE:
            shutil.rmtree(old)
    return folder
