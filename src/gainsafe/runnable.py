"""`gainsafe.Study`: a study joined with the runners, which lie above it."""

from typing import TYPE_CHECKING, Any

from gainsafe import study

if TYPE_CHECKING:
    from gainsafe.runners.loop import RunResult


class Study(study.Study):
    """A tuning campaign. Make one with `Study.create` or `Study.open`."""

    def run(self, experiment: Any, **options: Any) -> "RunResult":
        """Tune unattended. `gainsafe.runners.options.RunOptions` lists the options."""
        from gainsafe.runners.loop import run

        return run(self, experiment, **options)
