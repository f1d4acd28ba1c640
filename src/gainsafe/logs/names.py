"""Finds a column by its name or number, whatever its case, spacing or unit."""

import re
import unicodedata
from functools import lru_cache

from gainsafe.errors import LogError, suggest
from gainsafe.logs.options import Column
from gainsafe.logs.table import Table

SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        86400.0: "day days",
        3600.0: "h hr hrs hour hours",
        60.0: "min mins minute minutes",
        1.0: "s sec secs seg second seconds",
        1e-3: "ms msec millis millisecond milliseconds",
        1e-6: "us μs usec μsec micros microsecond microseconds",
        1e-9: "ns nsec nanos nanosecond nanoseconds",
    }.items()
    for spelling in spellings.split()
}
_OTHER_UNITS = (
    "% pct percent c °c degc f °f degf k m cm mm um μm nm deg ° rad rpm rps dps mps m/s rad/s deg/s "
    "hz v mv a ma w kw n pa kpa bar mbar psi g kg lpm counts ticks"
)
UNITS = {*SECONDS, *_OTHER_UNITS.split()}
_BRACKETED = re.compile(r"(.*\S)\s*[(\[{]\s*(\D[^()\[\]]*?)\s*[)\]}]")
_SUFFIXED = re.compile(r"(.*?[^\s_/,])(?:\s+in\s+|[\s_/,]+|(?<=[a-z])(?=[A-Z]))([^\s_,]+)")
_LISTED = 30


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """In lower case, with one spelling of each sign, such as µ."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """Its letters and digits, by which names are compared."""
    return re.sub(r"[\W_]", "", fold(name))


@lru_cache(maxsize=4096)
def split_unit(name: str) -> tuple[str, str]:
    """("Time", "ms") from "Time (ms)", "Time [ms]", "Time_ms", "Time in ms" or "TimeMS"."""
    name = unicodedata.normalize("NFKC", name).strip()
    if bracketed := _BRACKETED.fullmatch(name):
        return bracketed[1], fold(bracketed[2])
    suffixed = _SUFFIXED.fullmatch(name)
    if suffixed and fold(suffixed[2]) in UNITS:
        return suffixed[1], fold(suffixed[2])
    return name, ""


def matches(names: tuple[str, ...], wanted: str) -> list[int]:
    """The positions that fit best: as written, then in any case, then without a unit or a prefix."""
    if wanted in names:
        return [position for position, name in enumerate(names) if name == wanted]
    for forms in zip(*map(_keys, names), strict=True):
        if key(wanted) in forms:
            return [position for position, form in enumerate(forms) if form == key(wanted)]
    return []


@lru_cache(maxsize=4096)
def _keys(name: str) -> tuple[str, str, str]:
    """Of the whole name, of the name without its unit, and of that without its prefix."""
    bare = split_unit(name)[0]
    return key(name), key(bare), key(bare.rpartition(".")[2])


def find(table: Table, column: Column, role: str) -> int:
    """The column's position from 0, or an error that says how to name the one for this role."""
    column = table.aliases.get(str(column), column)
    found = matches(table.names, column) if isinstance(column, str) else []
    if len(found) > 1:
        fitting = ", ".join(f"{position + 1} {table.names[position]!r}" for position in found[:_LISTED])
        raise LogError(
            f"Several columns of {table.source} fit {column!r}: {fitting}. "
            f"Give the {role}'s number or full name."
        )
    if found:
        return found[0]
    if str(column).isdecimal() and 1 <= int(column) <= len(table.names):
        return int(column) - 1
    open_loop = " An open-loop run, with no set-point, cannot be scored." if column == "setpoint" else ""
    raise LogError(
        f"{table.source} has no column {column!r} for the {role}.{suggest(str(column), table.names)} "
        f"{contents(table)} Give the {role}'s name or number (--{role}, or `{role}` in the spec).{open_loop}"
    )


def contents(table: Table) -> str:
    """A sentence that lists the channels, for an error."""
    if len(table.names) <= _LISTED:
        return "It holds: " + ", ".join(f"{n} {name!r}" for n, name in enumerate(table.names, 1)) + "."
    groups = list(dict.fromkeys(name.partition(".")[0] for name in table.names))
    more = ", ..." if len(groups) > 3 * _LISTED else ""
    return (
        f"It holds {len(table.names)} channels under {', '.join(groups[: 3 * _LISTED])}{more}; "
        "`gainsafe measure LOG --list` names them all."
    )
