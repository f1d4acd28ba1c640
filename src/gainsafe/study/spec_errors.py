"""Puts pydantic's complaints about a spec into the spec's own terms."""

from collections.abc import Iterable
from dataclasses import fields

from pydantic import ValidationError

from gainsafe.controllers import Filter, LeadLag, Pid
from gainsafe.errors import suggest
from gainsafe.logs.options import LogOptions
from gainsafe.strategies.safeopt_options import SafeOptOptions
from gainsafe.study.spec_tables import LimitSpec, LoopSpec, ParameterSpec


def explain(error: ValidationError, top_level: Iterable[str]) -> str:
    known = [*top_level, *ParameterSpec.model_fields, *LimitSpec.model_fields, *LoopSpec.model_fields]
    known += [
        field.name for table in (LogOptions, Pid, Filter, LeadLag, SafeOptOptions) for field in fields(table)
    ]
    faults: dict[str, str] = {}
    for fault in error.errors():
        where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
        if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            key = str(fault["loc"][-1])
            misplaced = " Is it under the right table?" if key in known else suggest(key, known)
            faults[where] = f"{where} is not a known key.{misplaced}"
        elif fault["type"] == "missing":
            faults[where] = f"{where} is missing."
        elif fault["type"] == "model_type":
            faults[where] = f"{where} is {fault['input']!r:.60}. Give a table: {{ key = value, ... }}."
        elif fault["type"] == "value_error":
            faults[where] = f"{where}: {fault['ctx']['error']}."
        elif not any(other.startswith(f"{where}.") for other in faults):
            faults[where] = f"{where} is {fault['input']!r:.60}. {fault['msg']}."
    return "The spec needs correcting:\n  " + "\n  ".join(list(faults.values())[:10])
