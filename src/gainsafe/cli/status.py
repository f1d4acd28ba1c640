"""`gainsafe status`: the trials so far."""

from collections import Counter
from dataclasses import asdict

from gainsafe.cli.arguments import SpecPath
from gainsafe.cli.output import JsonFlag, command_line, print_json, print_notes, print_table
from gainsafe.cli.trials import as_json, label

_SHOWN = 20  # the latest trials; --json and `export` give them all
_BREACHES = 3  # the latest trials whose broken limits are spelled out


def command(spec: SpecPath, json: JsonFlag = False) -> None:
    """List the trials, and say how far the search has come."""
    from gainsafe.study import load
    from gainsafe.study.table import rows

    study = load(spec)
    trials, status = study.trials, study.status()
    counts = Counter(str(trial.state) for trial in trials)
    if json:
        return print_json(
            {
                "strategy": study.spec.strategy_name,
                "progress": status.progress,
                "counts": counts,
                "best": as_json(status.best),
                "confirmed": status.confirmed,
                "pending": [trial.number for trial in status.pending],
                "limits": [asdict(limit) for limit in study.limits],
                "notes": status.notes,
                "trials": [as_json(trial) for trial in trials],
            }
        )
    if not trials:
        return print(f"No trials yet. Start with: gainsafe ask {command_line(spec)}")
    table = rows(trials[-_SHOWN:], study.spec.shown)
    columns = [name for name in table[0] if name not in ("notes", "origin")]
    print_table(columns, [[row[name] for name in columns] for row in table])
    for trial in [trial for trial in trials if trial.broken][-_BREACHES:]:
        print(f"Trial {trial.number}: {'; '.join(trial.broken)}")
    tally = ", ".join(f"{count} {state}" for state, count in counts.items())
    print(f"Trials: {tally}. Strategy {study.spec.strategy_name}, {status.progress}.")
    if status.best:
        print(f"Best: {label(status.best)}{', confirmed' if status.confirmed else ''}.")
    return print_notes(status.notes)
