"""A program as the experiment. Gains reach it as arguments and environment, never through a shell."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gainsafe.errors import suggest
from gainsafe.runners.outcome import LogFile, RigFault, RunError, Unsafe
from gainsafe.runners.process import run_program
from gainsafe.space import Params

UNSAFE_EXIT = 3
MAX_BYTES = 500_000_000

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True)
class Command:
    """A program as the experiment. `arguments` lists it and then its arguments; no shell reads them.

    `{kp}` in an argument becomes that gain, and `{log}` the path to write the log to: a temporary CSV file,
    or `log` if that is given. The environment holds the same as GAINSAFE_KP and GAINSAFE_LOG, and all gains
    as JSON in GAINSAFE_PARAMS. The program prints its metrics last, as name=value or one line of JSON, or
    writes or prints a log. It exits with 0, or with 3 if it stopped as unsafe. Any other code is a rig fault.

    >>> import sys
    >>> Command([sys.executable, "-c", "print('cost =', 2 * {kp})"])({"kp": 1.5})
    {'cost': 3.0}
    """

    arguments: Sequence[str | os.PathLike[str]]
    _: KW_ONLY
    log: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.arguments, str) or not self.arguments:
            raise RunError(
                f"The command is {self.arguments!r}. Give a list: the program, then each argument."
            )

    def check(self, params: Params) -> None:
        """Raise RunError, without running the program, if it could not run with the gains `params`."""
        program, *rest = (os.fspath(argument) for argument in self.arguments)
        if shutil.which(program) is None:
            raise RunError(
                f"The program {program!r} is not on the PATH, or is not executable. Give its path, as in "
                "./rig, or its interpreter first, as in python rig.py. No shell is used."
            )
        known = [*params, "log"]
        for name in _PLACEHOLDER.findall(" ".join(rest)):
            if name not in known and (hint := suggest(name.partition(":")[0], known)):
                raise RunError(f"The command holds {{{name}}}, which is none of {', '.join(known)}.{hint}")

    def __call__(self, params: Params, *, timeout: float | None = None) -> Any:
        with TemporaryDirectory(prefix="gainsafe-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            log_path = Path(self.log or folder / "log.csv")
            before = _stamp(log_path)
            words = {"log": str(log_path)} | {gain: repr(value) for gain, value in params.items()}
            arguments = [
                _PLACEHOLDER.sub(lambda m: words.get(m[1], m[0]), os.fspath(a)) for a in self.arguments
            ]
            arguments[0] = shutil.which(arguments[0]) or arguments[0]  # Windows adds no .bat by itself
            variables = {
                _variable(key): word for key, word in (words | {"params": json.dumps(params)}).items()
            }
            code, complaint = run_program(arguments, folder, timeout=timeout, environment=variables)
            if code not in (0, UNSAFE_EXIT):
                raise RigFault(f"{self.arguments[0]} ended with code {code}. {complaint}".strip())
            log = _read(log_path) if _stamp(log_path) != before else None
            printed = _read(folder / "stdout")

        result = _printed_result(printed.data)
        if log is None and result is None and self.log is None and printed.data.strip():
            log = LogFile("stdout.csv", printed.data)
        if code == UNSAFE_EXIT:
            raise Unsafe(complaint or "The command stopped as unsafe.", log=log)
        if log is None and self.log is not None:
            raise RigFault(f"{self.arguments[0]} did not write {log_path}. An older log there is not used.")
        return result if log is None else (result if isinstance(result, dict) else {}) | {"log": log}


def _variable(name: str) -> str:
    return "GAINSAFE_" + re.sub(r"\W", "_", name, flags=re.ASCII).upper()


def _stamp(path: Path) -> tuple[int, int, int, bytes] | None:
    """A value that changes whenever the file is written. It has a digest, since times can be coarse."""
    if not path.exists():
        return None
    status = path.stat()
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").digest() if status.st_size <= MAX_BYTES else b""
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, digest


def _read(path: Path) -> LogFile:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise RunError(
            f"The command wrote {size / 1e6:.0f} MB; the most is {MAX_BYTES / 1e6:.0f} MB. Log less."
        )
    return LogFile(path.name, path.read_bytes())


def _printed_result(output: bytes) -> dict[str, Any] | float | None:
    """JSON on the last line or as the whole output, else the name=value pairs of the last lines."""
    output = output.strip()
    for text in (output.rpartition(b"\n")[2], output):
        with suppress(ValueError):
            if isinstance(value := json.loads(text), dict | float | int):
                return value
    metrics: dict[str, Any] = {}
    for line in reversed(output[-100_000:].decode(errors="replace").splitlines()):
        try:
            pairs = (word.split("=") for word in re.sub(r" *= *", "=", line).replace(",", " ").split())
            metrics = {
                name: None if value.lower() == "none" else float(value) for name, value in pairs
            } | metrics
        except ValueError:
            break
    return metrics or None
