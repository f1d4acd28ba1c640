"""Many whole studies, over seeds or plants, on an executor whose workers share no disk."""

import re
from collections.abc import Mapping
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gainsafe.files import write_errors_explained, write_whole
from gainsafe.runners.executor import connected, losses_explained
from gainsafe.runners.loop import RunResult, run
from gainsafe.runners.options import RunOptions
from gainsafe.runners.outcome import Experiment, RunError
from gainsafe.study import Spec, Study
from gainsafe.study.spec import SpecSource


@dataclass(frozen=True)
class Finished:
    """One study of a campaign: the `path` of its file, and the `result` of its run.

    If it stopped early, `error` says why, and the trials before that are in the file.
    """

    path: Path
    result: RunResult | None
    error: str | None


def campaign(
    jobs: Mapping[str, tuple[SpecSource, Experiment]],
    folder: str | PathLike[str],
    *,
    executor: Executor | str,
    **options: Any,
) -> dict[str, Finished]:
    """Tune many simulated studies side by side, each into `folder`/NAME.db.

    `jobs` gives a (spec, experiment) for each name. `executor` is a `concurrent.futures` executor or a Dask
    scheduler's address, and `options` are those of `Study.run`. A study comes back whole or not at all, so a
    lost worker doubles no trial. A file that is already there is continued, so the same call resumes.
    """
    RunOptions.of(options)
    for name in jobs:
        if not re.fullmatch(r"\w[\w .=+-]*", str(name)):
            raise RunError(f"The job's name {name!r} cannot name a file. Use letters, digits, - and _.")
    specs = {name: Spec.read(spec) for name, (spec, _) in jobs.items()}
    paths = {name: Path(folder, f"{name}.db") for name in jobs}
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RunError(f"Cannot make the folder {folder}: {error.strerror}. Give another.") from error

    finished = {}
    with connected(executor) as pool, losses_explained():
        futures = {}
        for name, (_, experiment) in jobs.items():
            stored = paths[name].read_bytes() if paths[name].exists() else b""
            futures[pool.submit(_tune, specs[name], stored, experiment, options)] = name
        try:
            for future in as_completed(futures):
                path = paths[futures[future]]
                stored, result, error_text = future.result()
                with write_errors_explained(path, "Make room there, and run again."):
                    write_whole(path, stored)
                finished[futures[future]] = Finished(path, result, error_text)
        finally:
            for future in futures:
                future.cancel()
    return {name: finished[name] for name in jobs}


def _tune(
    spec: Spec, stored: bytes, experiment: Experiment, options: dict[str, Any]
) -> tuple[bytes, RunResult | None, str | None]:
    """Runs one study on a worker, from its file's bytes. Returns the new bytes, result and error."""
    with TemporaryDirectory(prefix="gainsafe-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "study.db")
        if stored:
            path.write_bytes(stored)
        result = problem = None
        try:
            study = Study.open(path, spec) if stored else Study.create(spec, path)
            result = run(study, experiment, **options)
        except Exception as error:  # one job's trouble must not cost the others
            problem = f"{type(error).__name__}: {error}"
        return path.read_bytes() if path.exists() else b"", result, problem
