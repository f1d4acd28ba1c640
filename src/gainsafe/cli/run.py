"""`gainsafe run`: unattended tuning."""

import re
import shlex
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from gainsafe.cli.arguments import Condition, Names, SpecPath, Worker, named_values, renamed
from gainsafe.cli.output import JsonFlag, cell, print_json, print_notes, progress_bar
from gainsafe.cli.trials import as_json, as_words
from gainsafe.errors import GainsafeError
from gainsafe.trial import State, Trial

_WHY = {"budget": "the budget is spent", "converged": "it has converged", "stalled": "it has stalled"}


def command(
    spec: SpecPath,
    program: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- PROGRAM", help="The experiment. {kp} becomes a gain, {log} a path."),
    ] = None,
    function: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="Or a Python function.")
    ] = None,
    fmu: Annotated[Path | None, typer.Option(help="Or an FMU of the closed loop.")] = None,
    trials: Annotated[int, typer.Option(help="The study's budget, over all its runs.")] = 30,
    timeout: Annotated[float | None, typer.Option(help="Seconds that one trial may take.")] = None,
    restore: Annotated[
        str | None,
        typer.Option(
            metavar="STEP", help="Puts the last good gains back: a program's line, or FILE.py:NAME."
        ),
    ] = None,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Do not stop on convergence.")] = False,
    max_unsafe: Annotated[int, typer.Option(help="Stop after this many unsafe trials in a row.")] = 3,
    max_faults: Annotated[int, typer.Option(help="Stop after this many rig faults in a row.")] = 3,
    log: Annotated[Path | None, typer.Option(help="The file to which the program writes its log.")] = None,
    duration: Annotated[float | None, typer.Option(help="Seconds to simulate the FMU.")] = None,
    dt: Annotated[float | None, typer.Option(help="Seconds between the FMU's samples.")] = None,
    name: Names = None,
    value: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Another FMU setting.")
    ] = None,
    batch: Annotated[int, typer.Option(help="Simulated trials to run at once.")] = 1,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address to run them on.")] = None,
    condition: Condition = None,
    worker: Worker = None,
    json: JsonFlag = False,
) -> None:
    """Tune unattended, with a program, a Python function or an FMU as the experiment."""
    from gainsafe.runners import Command, Fmu
    from gainsafe.runners.function import named
    from gainsafe.runners.loop import run
    from gainsafe.runners.process import local_pool
    from gainsafe.study import load

    if sum(map(bool, (program, function, fmu))) != 1:
        raise GainsafeError(
            "Give one experiment: --function FILE.py:NAME, --fmu FILE, or a program after --."
        )
    if log and not program:
        raise GainsafeError("--log is for a program, and none is given. Leave it out.")
    if not fmu and (duration, dt, name or None, value or None) != (None,) * 4:
        raise GainsafeError("--duration, --dt, --name and --value are for an FMU, and none is given.")
    study = load(spec)

    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # what the user's code prints is no result
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="gainsafe")  # they are printed as notes
        stack.enter_context(_stopping_in_order())
        experiment: Any
        if program:
            experiment = Command(program, log=log)
        elif fmu:
            named_columns = [c for x in study.spec.loops for c in (x.setpoint, x.output, x.input, *x.signals)]
            columns = [c for c in (*named_columns, *study.spec.disturbances) if isinstance(c, str)]
            experiment = Fmu(
                fmu.resolve(),
                duration=duration,
                dt=dt,
                names=renamed(name),
                values=named_values(value),
                record=columns,
            )
        else:
            experiment = named(function or "")
        update = stack.enter_context(progress_bar("Tuning"))

        def show(trial: Trial) -> None:
            print(_line(trial, study.spec.shown), file=sys.stderr, flush=True)
            update(min(trial.number, trials), trials)

        result = run(
            study,
            experiment,
            trials=trials,
            timeout=timeout,
            restore=_restore_step(restore) if restore else None,
            keep_going=keep_going,
            max_unsafe=max_unsafe,
            max_faults=max_faults,
            executor=scheduler or (stack.enter_context(local_pool(batch)) if batch > 1 else None),
            batch=batch,
            worker=worker,
            context=named_values(condition) or None,
            on_trial=show,
        )
    if json:
        return print_json(
            vars(result)
            | {"trials": [as_json(trial) for trial in result.trials], "best": as_json(result.best)}
        )
    print(f"Stopped after {len(result.trials)} trials: {_WHY[result.stopped]}.")
    if result.best:
        print(f"Best{' (confirmed)' if result.confirmed else ''}: {_line(result.best, study.spec.shown)}")
    return print_notes(result.notes)


def _line(trial: Trial, judged: tuple[str, ...]) -> str:
    """A trial on one line: its state, gains and metrics, and why it failed if it did."""
    gains = as_words(trial.params)
    metrics = ", ".join(f"{name} {cell(trial.metrics[name])}" for name in judged if name in trial.metrics)
    cause = () if trial.state is State.DONE else trial.broken or trial.notes[-1:]
    return "  ".join(filter(None, (f"Trial {trial.number}: {trial.state}", gains, metrics, *cause)))


def _restore_step(line: str) -> Any:
    """Parses --restore: a Python function as FILE.py:NAME, or else a program's line."""
    from gainsafe.runners import Command
    from gainsafe.runners.function import named

    reader = shlex.shlex(line, posix=True)
    reader.whitespace_split, reader.commenters = True, ""
    if sys.platform == "win32" or not re.search(r"\\[\s\"']", line):
        reader.escape = ""  # the backslashes are those of a Windows path
    try:
        words = list(reader)
    except ValueError as error:
        raise GainsafeError(f"--restore is {line!r}: {error}. Close its quotes.") from None
    _, colon, name = "".join(words).rpartition(":")
    return named(words[0]) if len(words) == 1 and colon and name.isidentifier() else Command(words)


@contextmanager
def _stopping_in_order() -> Iterator[None]:
    """Makes `kill` and a closed terminal act as Ctrl-C does, so that the restore step runs."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    taken = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # nohup is obeyed
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except (KeyboardInterrupt, GainsafeError) as error:
        for note in getattr(error, "__notes__", ()):
            print(f"Note: {note}", file=sys.stderr)
        raise
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
