"""Labels with units. A log gives a unit only in a column's name, as in "Temp (°C)"."""

from gainsafe.logs.names import split_unit


def unit_of(column: str) -> str:
    """As the log spells it, or empty."""
    unit = split_unit(column)[1]
    at = column.casefold().rfind(unit)
    return column[at : at + len(unit)] if at >= 0 else unit


def per_unit(output: str, input: str) -> str:
    """ "°C per %" or, where the log names no units, "temp per unit of heater"."""
    return f"{unit_of(output) or output} per {unit_of(input) or f'unit of {input}'}"
