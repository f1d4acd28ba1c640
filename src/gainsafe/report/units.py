"""Labels with units. A log gives a unit only in a column's name, as in "Temp (°C)"."""

from gainsafe.logs.names import split_unit
from gainsafe.metrics.names import METRICS, MODELLED, split_key


def unit_of(column: str) -> str:
    """The unit in a column's name, as the log spells it; or empty."""
    unit = split_unit(column)[1]
    at = column.casefold().rfind(unit)
    return column[at : at + len(unit)] if at >= 0 else unit


def per_unit(output: str, input: str) -> str:
    """A gain's unit: "°C per %" or, where the log names no units, "temp per unit of heater"."""
    return f"{unit_of(output) or output} per {unit_of(input) or f'unit of {input}'}"


def with_unit(metric: str) -> str:
    """A metric's label, such as "overshoot (%)". One in the log's own units gets no unit."""
    known = (METRICS | MODELLED).get(split_key(metric)[1])
    return f"{metric} ({known.unit})" if known and known.unit in ("s", "%", "°", "Hz") else metric
