"""What `gainsafe tune` shows for a multicopter's flight log."""

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING

from gainsafe.cli.output import print_json, print_table
from gainsafe.cli.trials import print_notes

if TYPE_CHECKING:
    from gainsafe.tuning import TunedFlight


def show(tuned: "TunedFlight", *, json: bool) -> None:
    flown = {name: x for one in tuned.axes.values() for name, x in one.flown.items()}
    trials = {axis: one.trial for axis, one in tuned.axes.items() if one.trial}
    if json:
        predicted = {
            f"{axis}.{name}": asdict(x)
            for axis, trial in trials.items()
            for name, x in trial.predicted.items()
        }
        specs = {axis: one.spec.resolve() for axis, one in tuned.axes.items()}
        fields = {"params": tuned.params, "flown": flown, "predicted": predicted, "notes": tuned.notes}
        return print_json(fields | {"file": tuned.file.resolve(), "specs": specs})
    print_table(
        ("", "as it flew", "next"), [(x, flown[x], float(f"{new:.4g}")) for x, new in tuned.params.items()]
    )
    print()
    shown = ("peak_sensitivity", "bandwidth")
    rows = [(axis, *(float(f"{x.predicted[name].mean:.3g}") for name in shown)) for axis, x in trials.items()]
    print_table(("predicted", "peak sensitivity", "bandwidth, Hz"), rows)
    print()
    print_notes(tuned.notes)
    spec = shlex.quote(str(tuned.axes["roll"].spec))
    print(f"These gains have not flown. Save your own, load {tuned.file} on the ground, and hover low.")
    print(f"To go on after that flight, for each axis: gainsafe tell {spec} LOG, then gainsafe ask {spec}")
    return None
