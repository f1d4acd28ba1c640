"""Numbers in the sentences of a report."""

from collections.abc import Iterable, Mapping

from gainsafe.report.page import show


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(values: Mapping[str, float] | Iterable[tuple[str, float]]) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in dict(values).items())


def percent(share: float) -> str:
    return f"{show(100 * share, 2 if share < 0.995 else 3)}%"
