"""What replaying the declared controllers found in each log. It is stored, since replays are slow."""

from collections.abc import Callable, Sequence
from typing import Any

from gainsafe.controllers.wiring import Wiring
from gainsafe.errors import LogError
from gainsafe.signals import Recording
from gainsafe.study.records import Entry
from gainsafe.study.store import Store
from gainsafe.study.support import Checks

_STORED = ("logged", "factor", "tolerance", "mismatch")


class Replays:
    """The input checks of each log under one declaration. Missing ones are made, and `save` stores them."""

    def __init__(self, store: Store, declaration: str) -> None:
        self.declaration, self._store = declaration, store
        self._known: dict[int, Checks] = {}
        self._unsaved: dict[int, Any] = {}

    def of(
        self, entries: Sequence[Entry], wiring: Wiring, read: Callable[[int, Wiring], Recording]
    ) -> dict[int, Checks]:
        """By trial number."""
        from gainsafe.closed_loop.replay import InputCheck, replay

        missing = [entry for entry in entries if entry.result_id not in self._known]
        stored = self._store.replays(self.declaration, min(e.result_id for e in missing)) if missing else {}
        for entry in missing:
            if (body := stored.get(entry.result_id)) is None:
                try:
                    checks = replay(read(entry.result_id, wiring), wiring, entry.params).inputs
                except LogError:  # it was stored before the spec named a column that a controller reads
                    checks = {}
                body = {name: {key: getattr(check, key) for key in _STORED} for name, check in checks.items()}
                self._unsaved[entry.result_id] = body
            self._known[entry.result_id] = {name: InputCheck(**keys) for name, keys in body.items()}
        return {entry.number: self._known[entry.result_id] for entry in entries}

    def save(self) -> None:
        self._store.append_replays(self.declaration, self._unsaved)
        self._unsaved = {}
