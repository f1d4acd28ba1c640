"""The executor that a user names: one of their own, or a Dask cluster by its scheduler's address."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import contextmanager

from gainsafe.errors import import_extra
from gainsafe.runners.outcome import RunError

CONNECT_TIMEOUT = 10.0  # seconds


@contextmanager
def connected(executor: Executor | str) -> Iterator[Executor]:
    """The executor itself, which stays the user's to shut down, or a Dask client's for an address."""
    if not isinstance(executor, str):
        yield executor
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(executor, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RunError(
            f"No Dask scheduler answers at {executor!r} ({error}). "
            "Give the address that `dask scheduler` prints."
        ) from error
    with client:
        yield client.get_executor(pure=False)  # pure would let a repeat reuse an earlier trial's result


@contextmanager
def losses_explained() -> Iterator[None]:
    """Turns the loss of an executor's workers into a RunError. The work's own errors pass through."""
    try:
        yield
    except Exception as error:
        if isinstance(error, BrokenExecutor | CancelledError) or type(error).__name__ == "KilledWorker":
            raise RunError(
                f"The executor lost its workers ({type(error).__name__}: {error}). Nothing that was finished "
                "is lost: run again with a new executor."
            ) from error
        raise
