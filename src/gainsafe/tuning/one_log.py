"""Gains from one log, through an ordinary study in memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from gainsafe.errors import SpecError
from gainsafe.logs import Columns, LogOptions, read_table
from gainsafe.metrics.names import MODELLED, split_key
from gainsafe.space import Params
from gainsafe.strategies.plant import PlantModel
from gainsafe.strategies.plant.advice import bad_pairings
from gainsafe.strategies.plant.machine import Machine
from gainsafe.study import Run, Study, appending
from gainsafe.study.ledger import Ledger
from gainsafe.study.recordings import Logged
from gainsafe.study.records import Plan, Result
from gainsafe.threads import on_one_thread
from gainsafe.tuning.choices import PEAKS, Offer, choices, held_back
from gainsafe.tuning.found_spec import find_spec

_SHOWN = ("rise_time", "settling_time", "overshoot", "iae", *MODELLED)


@dataclass(frozen=True)
class Tuned:
    """What `tune` found: gains that have not run, in the names and the convention of those that did.

    Attributes:
        choices: Of "gentle", "balanced" and "fast", those that the log supports, with their predictions.
        chosen: "balanced", unless the log does not support that one.
        ran: The gains in the log, predicted by the same model. None after a test in manual mode.
        notes: What was assumed, and what the log leaves open.
        spec: The keys of the study's spec, with the columns and the controller.
        study: In memory, holding the log.
        record: The log as that study stores it, so that `save` need not measure it again.
    """

    choices: dict[str, Offer]
    chosen: str
    ran: Offer | None
    notes: tuple[str, ...]
    spec: dict[str, Any]
    study: Study
    record: tuple[Plan, Result, Logged | None]

    @property
    def params(self) -> Params:
        """The chosen gains."""
        return self.choices[self.chosen].params

    @property
    def offers(self) -> dict[str, Offer]:
        """The gains that ran, if any, and then the choices."""
        return ({"as it ran": self.ran} if self.ran else {}) | self.choices


def tune(
    log: Any,
    gains: Mapping[str, float] | None = None,
    *,
    options: LogOptions | None = None,
    columns: Columns | None = None,
    pid: Mapping[str, Any] | None = None,
) -> Tuned:
    """Gains for the one loop in `log`: a path, a dict of columns or a DataFrame. It writes no file.

    `gains` are those that ran. With none, the log is a test in manual mode, and the answer is kp, ki and kd
    in parallel form. `options`, `columns` and the keys in `pid` are what you know; the rest is found.
    Raises StudyError, naming the test to run, if the log supports no gains.

    >>> time = np.arange(300.0)
    >>> rise = 2 - 2 * np.exp(-np.maximum(time - 25, 0) / 40) + np.random.default_rng(0).normal(0, 0.01, 300)
    >>> tuned = tune({"time": time, "heater": 1.0 * (time >= 20), "temperature": rise}, pid={"kd": 0})
    >>> [*tuned.params], tuned.chosen
    (['kp', 'ki'], 'balanced')
    """
    options = options or LogOptions()
    table = read_table(log, options)
    spec, held, notes = find_spec(table, gains, options, columns, pid)
    names = [*spec["parameters"]]
    # The spec names no run, so the study would read the file's last.
    source = log if options.run is None else table
    ran = {name: gains[name] for name in names} if gains else None
    tuned = _tune_run(spec, Run(ran, log=source, window=options.window, manual=not ran))

    def whole(offer: Offer) -> Offer:
        return replace(offer, params={name: (offer.params | held)[name] for name in gains or names})

    offers = {name: whole(offer) for name, offer in tuned.choices.items()}
    return replace(tuned, choices=offers, ran=tuned.ran and whole(tuned.ran), notes=(*notes, *tuned.notes))


def tune_spec(log: Any, spec: Mapping[str, Any], gains: Mapping[str, float] | None = None) -> Tuned:
    """Gains from one log for any wiring. `spec` has a TOML spec's keys, and declares each controller.

    `log` is a path, a dict of columns or a DataFrame, and `gains` are those that ran in it, if any did.
    Parameters with a start change by no more than its `max_factor`, unless only a longer step is robust.
    """
    return _tune_run(spec, Run(gains or None, log=log, manual=not gains))


@on_one_thread
def _tune_run(spec: Mapping[str, Any], run: Run) -> Tuned:
    ledger = Ledger.create(spec, None)
    study = Study(ledger)
    if not study.spec.models_plant:
        raise SpecError("Gains from one log need a model of the plant. Declare every loop's controller.")
    record = run.plan(study.spec), *run.assess(study.spec, "The run")
    (trial,) = appending.add(ledger, [record])
    model = study.model()
    assert isinstance(model, PlantModel)
    machine, found = model.machine, choices(model.machine)
    rows = [*found.values(), *([] if run.manual else [trial.params])]
    names = [name for shown in _SHOWN for name in machine.predictable if split_key(name)[1] == shown]
    forecasts = model.predict(np.array([machine.space.vector(row) for row in rows]), names)
    offers = [Offer(row, {name: x.at(k) for name, x in forecasts.items()}) for k, row in enumerate(rows)]
    notes = [*trial.notes, *machine.trust.notes, *bad_pairings(machine), *machine.trust.doubts]
    notes += held_back(machine, [*found.values()][-1])
    notes += _made_up_steps(machine) if run.manual else []
    notes += _missing_choices(found)
    return Tuned(
        choices={
            name: replace(offer, peak_limit=PEAKS[name]) for name, offer in zip(found, offers, strict=False)
        },
        chosen="balanced" if "balanced" in found else next(iter(found)),
        ran=None if run.manual else offers[-1],
        notes=tuple(dict.fromkeys(notes)),
        spec=dict(spec),
        study=study,
        record=record,
    )


def _made_up_steps(machine: Machine) -> list[str]:
    """Notes that give the set-point step behind the predictions, since a manual test has none."""
    return [
        f"{loop and f'Loop {loop}: '}The predicted response is to a set-point step of "
        f"{step.after - step.before:.3g}."
        for one in machine.subsystems
        for loop, steps in one.reference.steps.items()
        for step in steps
    ]


def _missing_choices(found: Mapping[str, Params]) -> Iterator[str]:
    """A note on each choice that repeats the one before, or was not found."""
    for earlier, later in pairwise(found):
        if found[earlier] == found[later]:
            yield (
                f"The {later} choice is the {earlier} one: a higher limit on peak sensitivity allows no "
                "better gains."
            )
    for name, peak in PEAKS.items():
        if name not in found:
            yield (
                f"There is no {name} choice: no gains were found that keep the peak sensitivity under "
                f"{peak:g} and the other limits on every scenario."
            )
