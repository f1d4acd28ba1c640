"""One call of an experiment under a time-out, here or on an executor's worker."""

import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol, runtime_checkable

from gainsafe.runners.outcome import Experiment, Outcome, RigFault, Unsafe, as_outcome
from gainsafe.space import Params

CLEAN_UP = 5.0  # seconds that an interrupted function has before it is interrupted again


@runtime_checkable
class External(Protocol):
    """An experiment in a process of its own, which it can end whatever that is doing."""

    def check(self, params: Params) -> None:
        """Raise a GainsafeError, without touching the rig, if it could not run."""

    def __call__(self, params: Params, *, timeout: float | None = None) -> Any: ...


class TimedOut(RigFault):
    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)

    def __str__(self) -> str:
        return f"It timed out after {self.args[0]:g} s."


class StillRunning(TimedOut):
    """A time-out of a function that cannot be interrupted, and so runs on in its thread."""


class _Alarm(BaseException):
    """Interrupts an experiment. It is no Exception, so that a retry loop there does not swallow it."""


def attempt(
    experiment: Experiment, params: Params, objective: str, timeout: float | None, on_worker: bool
) -> Outcome | RigFault:
    """Runs one trial. A fault of the rig is returned, and an error in the experiment's code is raised."""
    try:
        return as_outcome(call(experiment, params, timeout, on_worker=on_worker), objective)
    except Unsafe as stop:
        return Outcome(aborted=True, log=stop.log, note=str(stop))
    except RigFault as fault:
        return fault
    except OSError as error:  # a serial port, a socket or a file
        return RigFault(f"{type(error).__name__}: {error}")


def call(function: Experiment, params: Params, timeout: float | None, *, on_worker: bool = False) -> Any:
    """Calls an experiment or a restore step, and raises TimedOut after `timeout` seconds."""
    params = dict(params)
    if isinstance(function, External):
        return function(params, timeout=timeout)
    if timeout is None:
        return function(params)
    # A function that drives a rig must really stop, which takes a signal. A simulation on a worker is
    # better left behind, since a signal cannot interrupt compiled code.
    in_main = threading.current_thread() is threading.main_thread()
    bounded = _interrupting if in_main and hasattr(signal, "setitimer") and not on_worker else _abandoning
    return bounded(lambda: function(params), timeout)


def _interrupting(work: Callable[[], Any], timeout: float) -> Any:
    """Runs `work` under an alarm signal, and then puts back the caller's own timer."""

    def ring(*_: object) -> None:
        raise _Alarm

    began = time.monotonic()
    handler = signal.signal(signal.SIGALRM, ring)
    callers_delay, callers_interval = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, timeout, CLEAN_UP)
            return work()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except _Alarm:
        raise TimedOut(timeout) from None
    finally:
        signal.signal(signal.SIGALRM, handler)
        left = callers_delay and max(callers_delay - (time.monotonic() - began), 1e-3)
        signal.setitimer(signal.ITIMER_REAL, left, callers_interval)


def _abandoning(work: Callable[[], Any], timeout: float) -> Any:
    """Runs `work` in a thread, which is left running if it times out."""
    future: Future[Any] = Future()

    def target() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    thread.join(timeout)
    if not future.done():
        raise StillRunning(timeout)
    return future.result()
