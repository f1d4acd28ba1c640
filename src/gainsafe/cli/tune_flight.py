"""What `gainsafe tune` shows for a multicopter's flight log."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from gainsafe.cli.output import command_line, print_json, print_notes, print_table
from gainsafe.files import numbered_names

if TYPE_CHECKING:
    from gainsafe.tuning import TunedFlight


def unused_folder(stem: str) -> Path:
    """The first free name of STEM, STEM-2 and so on. Two vehicles' logs often have one name."""
    return next(path for path in map(Path, numbered_names(stem)) if not path.exists())


def print_flight(tuned: "TunedFlight", *, json: bool) -> None:
    flown = {name: x for one in tuned.axes.values() for name, x in one.flown.items()}
    predicted = {axis: found for axis, one in tuned.axes.items() if (found := one.predicted())}
    if json:
        return print_json(
            {
                "params": tuned.params,
                "flown": flown,
                "predicted": {
                    f"{axis}.{name}": asdict(x) for axis, own in predicted.items() for name, x in own.items()
                },
                "finished": tuned.finished,
                "notes": tuned.notes,
                "file": tuned.file.resolve(),
                "report": tuned.report.resolve(),
            }
        )
    print_table(("", "as it flew", "next"), [(name, flown.get(name), x) for name, x in tuned.params.items()])
    print()
    rows = [(axis, *(float(f"{x.mean:.3g}") for x in own.values())) for axis, own in predicted.items()]
    print_table(("predicted", "peak sensitivity", "bandwidth, Hz"), rows)
    print()
    print_notes(tuned.notes)
    print(f"The report is {tuned.report}.")
    if tuned.finished:
        return print(f"More flights are unlikely to do better. {tuned.file} holds the best gains that flew.")
    print(f"Save your own parameters, load {tuned.file} on the ground, and hover low before you go on.")
    return print(f"After that flight: gainsafe tune LOG --out {command_line(tuned.file.parent)}")
