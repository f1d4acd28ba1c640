"""The trials as a table: plain rows, a DataFrame, or HTML for a notebook."""

from collections.abc import Collection, Sequence
from html import escape
from typing import Any

from gainsafe.errors import import_extra
from gainsafe.trial import Trial

_FIXED = ("trial", "state", "origin", "log", "notes")


def rows(trials: Sequence[Trial], metrics: Collection[str] | None = None) -> list[dict[str, Any]]:
    """Every row has the same keys. A name that is already taken gets its kind in front."""
    columns: dict[str, tuple[str, str]] = {}
    for kind in ("params", "context", "metrics"):
        for name in dict.fromkeys(name for trial in trials for name in getattr(trial, kind)):
            if kind != "metrics" or metrics is None or name in metrics:
                columns[f"{kind}.{name}" if name in columns or name in _FIXED else name] = kind, name
    from_files = any(trial.source for trial in trials)
    return [
        {
            "trial": trial.number,
            "state": str(trial.state),
            "origin": trial.origin,
            **{column: getattr(trial, kind).get(name) for column, (kind, name) in columns.items()},
            **({"log": trial.source} if from_files else {}),
            "notes": " ".join([*(f"{breach.rstrip('.')}." for breach in trial.broken), *trial.notes]),
        }
        for trial in trials
    ]


def dataframe(trials: Sequence[Trial]) -> Any:
    pandas = import_extra("pandas", "pandas")
    return pandas.DataFrame(rows(trials), columns=None if trials else _FIXED).set_index("trial")


def html(trials: Sequence[Trial], metrics: Collection[str], best: Trial | None) -> str:
    table = rows(trials, metrics)
    if not table:
        return "<p>A study with no trials yet.</p>"
    lines = ["<tr>" + "".join(f"<th>{escape(name)}</th>" for name in table[0]) + "</tr>"]
    for row in table:
        cells = (
            "" if v is None else f"{v:.4g}" if isinstance(v, float) else escape(str(v)) for v in row.values()
        )
        style = ' style="font-weight: bold"' if best and row["trial"] == best.number else ""
        lines.append(f"<tr{style}>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    return "<table>" + "".join(lines) + "</table>"
