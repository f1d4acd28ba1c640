"""A Python function named on the command line, as file.py:name or package.module:name."""

import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from gainsafe.errors import GainsafeError, suggest
from gainsafe.runners.attempt import External
from gainsafe.runners.outcome import Experiment, RigFault, RunError, Unsafe
from gainsafe.space import Params


def named(reference: str) -> Experiment:
    """Loads the experiment that `reference` names, and raises RunError if it cannot."""
    with _explained(reference, GainsafeError):
        loaded = _load(reference)
    return loaded if isinstance(loaded, External) else _Named(reference)


@dataclass(frozen=True)
class _Named:
    """A function that is pickled as its name, and loaded once on each worker."""

    reference: str

    def __call__(self, params: Params) -> Any:
        with _explained(self.reference, GainsafeError, OSError, RigFault, Unsafe):
            return _load(self.reference)(params)


@contextmanager
def _explained(reference: str, *meant: type[Exception]) -> Iterator[None]:
    """Turns an error in the user's code into a RunError with its place. Those `meant` pass through."""
    try:
        yield
    except meant:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = ([frame for frame in frames if Path(frame.filename).name in reference] or frames)[-1]
        raise RunError(
            f"{reference} raised {type(error).__name__}: {error} ({place.filename}, line {place.lineno}). "
            "Mend it and run again."
        ) from error


def _load(reference: str) -> Experiment:
    source, _, name = reference.rpartition(":")
    if not source:
        raise RunError(f"{reference!r} names no function. Write it as file.py:name or package.module:name.")
    if source.endswith(".py"):
        if not Path(source).is_file():
            raise RunError(f"There is no file {source}. Give the file that defines {name}.")
        names = _run_file(Path(source).resolve())
    else:
        try:
            names = vars(pkgutil.resolve_name(f"{source}:"))
        except (ImportError, ValueError) as error:
            raise RunError(
                f"Cannot import {source!r} ({error}). For a file, write {source}.py:{name}."
            ) from error
    if not callable(names.get(name)):
        raise RunError(
            f"{source} has no function {name!r}.{suggest(name, names)} Give one that takes the gains."
        )
    return names[name]


@cache
def _run_file(path: Path) -> dict[str, Any]:
    """A file's globals. It runs once, so that an experiment and its restore step can share a port."""
    sys.path.insert(0, str(path.parent))  # as `python file.py` would
    loader = SourceFileLoader(f"gainsafe_experiment_{path.stem}", str(path))
    module = sys.modules[loader.name] = ModuleType(loader.name)
    module.__file__ = loader.path
    loader.exec_module(module)
    return vars(module)
