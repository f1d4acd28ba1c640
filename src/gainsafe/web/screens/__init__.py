"""The parts of the page. Each reads the study and returns what its template, of the same name, needs."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import Any

from jinja2 import Environment

from gainsafe.errors import GainsafeError
from gainsafe.report.page import interval, show, templates
from gainsafe.web.beginning import finish_start
from gainsafe.web.bench import Bench
from gainsafe.web.fields import FieldError, Fields
from gainsafe.web.screens import begin, explore, finish, replays, signals, tune
from gainsafe.web.wording import for_the_page

_ALL: tuple[Callable[[Bench, Fields], dict[str, Any]], ...] = (
    *(begin.begin, signals.signals, replays.check, replays.edit_check),
    *(tune.tune, tune.prediction, tune.outcome, tune.way_back),
    *(explore.explore, explore.verdict),
    *(finish.finish, finish.comparison, finish.difference),
)
PARTS = {part.__name__: part for part in _ALL}


def render(name: str, bench: Bench, fields: Fields) -> str:
    """The HTML of one part. If it cannot be drawn, the reason takes its place."""
    with nullcontext() if PARTS[name] is explore.verdict else bench.lock:  # or a slider would wait for it
        try:
            finish_start(bench)
            values = PARTS[name](bench, fields)
        except GainsafeError as error:
            field = error.field if isinstance(error, FieldError) else ""
            name, values = "refusal", {"error": error, "field": field, "part": name}
    return _templates().get_template(f"{name}.html").render(bench=bench, **values)


@cache
def _templates() -> Environment:
    found = templates("gainsafe.web", "gainsafe.report")
    found.filters.update(interval=interval, show=lambda *args: for_the_page(show(*args)))
    return found
