"""One study as the page holds it. All that must outlive the server is on disk."""

import hashlib
import json
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from gainsafe.errors import GainsafeError
from gainsafe.files import write_whole

if TYPE_CHECKING:
    from gainsafe.study import Study

Cached = TypeVar("Cached")

_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]')  # in a file's name, on some system
_LONGEST_NAME = 60  # letters, which take at most 240 of a name's 255 bytes


class Bench:
    """A spec, its study, and what the page remembers of it. Hold `lock` to use or change them."""

    def __init__(self, spec: Path, others: "Benches") -> None:
        self.spec, self.others, self.lock = spec, others, threading.RLock()
        self.folder = spec.parent
        self.record, self.report = spec.with_suffix(".db"), spec.with_suffix(".html")
        self.refusals: dict[str, str] = {}  # why no trial followed, by the state of the record
        self._cache: dict[str, tuple[object, Any]] = {}

    @property
    def study(self) -> "Study":
        """The study, opened again whenever the spec's file changes or the record's is replaced."""
        from gainsafe.study import load

        if not self.spec.exists():
            raise GainsafeError(f"There is no study {self.spec.name} yet. Begin with a log.")
        if not self.record.exists():
            load(self.spec)
        return self.cached("study", (stamp(self.spec), self.record.stat().st_ino), lambda: load(self.spec))

    @property
    def record_key(self) -> str:
        """A key that changes whenever the spec or the record does."""
        return str([stamp(self.spec), stamp(self.record)])

    @property
    def version(self) -> str:
        """A digest that changes whenever anything that a screen shows does."""
        return digest(str([self.record_key, (self.recall("watch") or {}).get("news")]).encode())

    def cached(self, name: str, key: object, make: Callable[[], Cached]) -> Cached:
        """The result of `make`, from memory while `key` stays the same."""
        if name not in self._cache or self._cache[name][0] != key:
            self._cache[name] = key, make()
        return self._cache[name][1]

    @property
    def scratch(self) -> Path:
        """The folder of the page's own files."""
        return self.within(f".{self.spec.stem}.page")

    def recall(self, name: str) -> Any:
        """What `remember` stored under this name, or None."""
        with suppress(FileNotFoundError):
            return json.loads(self._note(name).read_bytes())

    def remember(self, name: str, value: Any) -> None:
        """Stores JSON on disk under this name. None forgets it."""
        if value is None:
            self._note(name).unlink(missing_ok=True)
        elif value != self.recall(name):
            self.scratch.mkdir(exist_ok=True)
            write_whole(self._note(name), json.dumps(value).encode())

    def within(self, name: str) -> Path:
        """The path of `name` in the study's folder. Raises if it lies outside, wherever links lead."""
        with suppress(ValueError):
            if (path := (self.folder / name).resolve()).is_relative_to(self.folder):
                return path
        raise GainsafeError(f"{name!r} lies outside the study's folder, {self.folder}. Give a file in it.")

    def _note(self, name: str) -> Path:
        return self.scratch / f"{name}.json"


class Benches:
    """The studies in one folder."""

    def __init__(self, spec: Path) -> None:
        self._first = Bench(spec, self)
        self._opened = {spec.name: self._first}

    @property
    def opened(self) -> list[Bench]:
        return [*self._opened.values()]

    @property
    def names(self) -> list[str]:
        return sorted(
            path.name for path in self._first.folder.glob("*.toml") if path.with_suffix(".db").exists()
        )

    def named(self, name: str | None) -> Bench:
        if name and name not in self._opened:
            if name != plain_name(name) or not name.endswith(".toml"):
                raise GainsafeError(f"{name!r} is no name for a spec. Give a plain one that ends in .toml.")
            for suffix in (".toml", ".db"):
                self._first.within(Path(name).with_suffix(suffix).name)
            self._opened.setdefault(name, Bench(self._first.folder / name, self))
        return self._opened[name] if name else self._first


def plain_name(name: str, longest: int = _LONGEST_NAME) -> str:
    """A name made safe for a file on any system. A long one keeps its end."""
    return _UNSAFE.sub("_", name)[-longest:].strip(". ") or "log"


def stamp(path: Path) -> list[int] | None:
    """A file's size and its time of change, or None if it is not there."""
    with suppress(OSError):
        found = path.stat()
        return [found.st_size, found.st_mtime_ns]
    return None


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
