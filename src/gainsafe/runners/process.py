"""Child processes that neither a time-out nor our own death leaves running."""

import math
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gainsafe.runners.attempt import CLEAN_UP, TimedOut

_WINDOWS = sys.platform == "win32"
_POLL = 0.2  # seconds; on Windows, Ctrl-C cannot interrupt a wait for a process

# Leads the program's process group. Its input closes when we die, even by SIGKILL; it then ends the group.
_KEEPER = f"""
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
os.read(0, 1)
os.killpg(0, signal.SIGTERM)
time.sleep({CLEAN_UP})
os.killpg(0, signal.SIGKILL)
"""


def run_program(
    arguments: Sequence[str], folder: Path, *, timeout: float | None, environment: Mapping[str, str]
) -> tuple[int, str]:
    """Runs a program, with its output in folder/stdout. Returns its exit code and its last errors."""
    with (folder / "stdout").open("wb") as out, (folder / "stderr").open("w+b") as errors, _group() as group:
        process = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=errors,
            env={**os.environ, **environment},
            process_group=group,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # to send it a break
        )
        try:
            code = _wait(process, timeout)
        finally:
            if process.returncode is None:
                _stop(process, group)
        errors.seek(max(0, errors.seek(0, os.SEEK_END) - 2000))
        return code, " ".join(errors.read().decode(errors="replace").strip().splitlines()[-3:])[-400:]


@contextmanager
def local_pool(size: int) -> Iterator[Executor]:
    """A process pool whose workers end at once on an error or on our death. A plain pool's work on."""
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    with lifeline, held, ProcessPoolExecutor(size, context, _end_with, (lifeline,)) as pool:
        try:
            yield pool
        except BaseException:
            held.close()
            raise


def _end_with(lifeline: Any) -> None:
    def watch() -> None:
        with suppress(EOFError):
            lifeline.recv()
        os._exit(1)

    os.dup2(2, 1)  # what an experiment prints is no result
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the parent's to act on
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _group() -> Iterator[int | None]:
    if _WINDOWS:
        yield None
        return
    command = [sys.executable, "-I", "-S", "-c", _KEEPER]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0
    ) as keeper:
        try:
            yield keeper.pid
        finally:
            keeper.kill()


def _wait(process: subprocess.Popen[Any], timeout: float | None) -> int:
    deadline = time.monotonic() + (timeout or math.inf)
    while (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(min(left, _POLL))
    raise TimedOut(timeout or math.inf)


def _stop(process: subprocess.Popen[Any], group: int | None) -> None:
    """Asks a program to end, so that it can switch its rig off, and then kills its group."""
    try:
        with suppress(OSError, subprocess.TimeoutExpired):  # a process with no console cannot send a break
            if group is None:
                process.send_signal(signal.CTRL_BREAK_EVENT)  # type: ignore[attr-defined]
            else:
                os.killpg(group, signal.SIGTERM)
            process.wait(CLEAN_UP)
    finally:
        if group is not None:
            with suppress(ProcessLookupError, PermissionError):  # the group has already ended
                os.killpg(group, signal.SIGKILL)
        process.kill()
        process.wait()
