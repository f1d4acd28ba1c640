"""Logs that were dropped on the page. Each is kept under its digest until a study has recorded it."""

import hashlib
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from gainsafe.errors import GainsafeError, LogError
from gainsafe.logs.reading import check_upload
from gainsafe.web.bench import Bench, digest, plain_name, write_whole

_HEAD = 64  # bytes, which show a format that the name hides
_STALE = 86_400  # seconds after which an upload that nothing used is deleted


async def receive(bench: Bench, name: str, size: int, chunks: AsyncIterator[bytes]) -> str:
    """Returns the upload's key. One too large is refused unread, and one that breaks off is dropped."""
    name, head = plain_name(name), b""
    check_upload(name, size)
    while len(head) < min(size, _HEAD):
        head += await anext(chunks)
    check_upload(name, size, head)
    folder = _folder(bench)
    with tempfile.TemporaryDirectory(dir=folder) as arriving:
        draft, content = Path(arriving, name), hashlib.sha256(head)
        with draft.open("wb") as file:
            file.write(head)
            async for chunk in chunks:
                file.write(chunk)
                content.update(chunk)
        key = f"{content.hexdigest()[:16]}/{name}"
        (folder / key).parent.mkdir(exist_ok=True)
        draft.replace(folder / key)
    return key


def store(bench: Bench, name: str, data: bytes) -> str:
    path = _folder(bench) / digest(data) / name
    path.parent.mkdir(exist_ok=True)
    write_whole(path, data)
    return f"{path.parent.name}/{name}"


def path_of(bench: Bench, key: str) -> Path:
    content, _, name = key.partition("/")
    path = bench.scratch / "logs" / key
    if re.fullmatch("[0-9a-f]{16}", content) and name == plain_name(name) and path.is_file():
        return path
    raise LogError("That log is no longer here. Drop it again.")


def forget(bench: Bench, key: str) -> None:
    with suppress(GainsafeError, OSError):
        (path := path_of(bench, key)).unlink()
        path.parent.rmdir()


def _folder(bench: Bench) -> Path:
    folder = bench.scratch / "logs"
    folder.mkdir(parents=True, exist_ok=True)
    in_use = [(bench.recall(name) or {}).get("upload", "").partition("/")[0] for name in ("draft", "first")]
    for old in folder.iterdir():
        if old.name not in in_use and time.time() - old.stat().st_mtime > _STALE:
            shutil.rmtree(old)
    return folder
